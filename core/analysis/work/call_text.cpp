#include "core/analysis/work/call_text.h"

#include <fmt/format.h>

namespace hsarr::analysis {
namespace {

using api::Extent;
using api::Type;
using api::Value;
using api::Word;

Value named(std::string_view name, Value value) {
  value.name = name;
  return value;
}

api::Namer input_namer(const Names& names) {
  return [&names](Type type, Word value) { return names.input_name(type, value); };
}

api::Namer output_namer(const Names& names) {
  return [&names](Type type, Word value) { return names.output_name(type, value); };
}

// The size and hash of large data, from its list of blobs.
Value describe_content(std::string_view piece) {
  const log::Hash hash = log::hash_of(piece);
  return {Value::Form::record,
          {},
          {named("size", api::decode(Type::u64, piece)),
           named("hash", {Value::Form::symbol, fmt::format("{:016x}", hash.low)})}};
}

Value describe_data(const log::Record& record, const api::Param& param, std::string_view bytes,
                    const api::Namer& namer) {
  switch (param.extent) {
    case Extent::one:
    case Extent::one_if_true:
    case Extent::self_sized:
    case Extent::accessor_count:
      return api::decode(param.type, bytes, namer);
    case Extent::code:
    case Extent::code_pointer:
    case Extent::code_file:
      return describe_content(bytes);
    case Extent::attribute:
      if (const api::AttributeInfo* attribute =
              api::find_attribute(record.info().domain, record.args[param.related])) {
        return api::decode_attribute(*attribute, bytes, namer);
      }
      return api::decode_array(Type::byte, bytes);
    default:
      return api::decode_array(param.type, bytes, namer);
  }
}

Value describe_argument(const log::Record& record, size_t index, const Names& names) {
  const api::Param& param = record.info().params()[index];
  if (param.type == Type::attribute) {
    return {Value::Form::symbol, api::attribute_name(record.info().domain, record.args[index])};
  }
  if (param.extent == Extent::value) {
    return api::decode_word(param.type, record.args[index], input_namer(names));
  }
  if (param.extent == Extent::function_table) {
    return api::decode_word(Type::opaque, record.args[index]);
  }
  if (const auto output = record.returned() ? record.find(log::output_of(index)) : std::nullopt) {
    return describe_data(record, param, *output, output_namer(names));
  }
  if (const auto input = record.find(log::input_of(index))) {
    return describe_data(record, param, *input, input_namer(names));
  }
  return {};
}

}  // namespace

Value describe_arguments(const log::Record& record, const Names& names) {
  Value arguments{Value::Form::record};
  for (size_t i = 0; i < record.args.size(); ++i) {
    arguments.items.push_back(
        named(record.info().params()[i].name, describe_argument(record, i, names)));
  }
  return arguments;
}

Value describe_result(const log::Record& record, const Names& names) {
  if (!record.returned()) return {};
  return api::decode_word(record.info().result, record.result, output_namer(names));
}

Value describe_packet(const model::RungPacket& packet, const Names& names) {
  Value fields = api::decode(Type::packet, api::bytes_of(packet.bytes), input_namer(names));
  fields.items.insert(fields.items.begin(),
                      {named("index", api::decode_word(Type::u64, packet.index)),
                       named("thread", api::decode_word(Type::u64, packet.author))});
  return fields;
}

std::string describe_call(const log::Record& record, const Names& names) {
  std::string text = api::to_text(describe_arguments(record, names));
  text.front() = '(';
  text.back() = ')';
  text.insert(0, api::printable(record.info().name));
  if (record.threw()) return text + " threw an exception";
  if (!record.returned()) return text + " did not return";
  if (record.info().result == Type::none) return text;
  return text + " = " + api::to_text(describe_result(record, names));
}

}  // namespace hsarr::analysis
