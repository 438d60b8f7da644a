#include "replayer/answers/call_key.h"

namespace hsarr::replayer {
namespace {

using api::Category;

uint64_t mix(uint64_t hash, uint64_t value) {
  const auto product =
      static_cast<__uint128_t>(hash ^ value ^ 0xa0761d6478bd642f) * 0xe7037ed1a0b428db;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

}  // namespace

void CallKeys::name(Word handle, std::string_view name) {
  machine_objects_.set(handle, log::hash_of(name).low);
}

Word CallKeys::stable(api::Type type, Word value) const {
  const api::TypeInfo& described = api::info(type);
  if (api::belongs_to_machine(type)) {
    if (const uint64_t name = machine_objects_.find(value)) return name;
  }
  if (type == api::Type::file) return 0;
  // Runtimes differ on whether locked memory keeps its address, and code may have been rebuilt.
  const auto region = type == api::Type::address ? region_at_(value) : std::nullopt;
  if (region && region->kind != model::RegionKind::locked) {
    return region->kind == model::RegionKind::code ? 2 : mix(region->tag, region->size);
  }
  if (described.category == Category::handle || described.category == Category::address ||
      described.category == Category::opaque) {
    return value != 0;
  }
  return described.size < sizeof value ? value & ((Word{1} << 8 * described.size) - 1) : value;
}

// Field by field, so that padding does not count.
Word CallKeys::stable(api::Type type, std::string_view elements) const {
  const api::TypeInfo& described = api::info(type);
  if (type == api::Type::ipc_handle) return 0;
  if (described.size <= 1) return log::hash_of(elements).low;
  Word hash = 0;
  for (; elements.size() >= described.size; elements.remove_prefix(described.size)) {
    if (described.fields.empty()) {
      hash = mix(hash, stable(type, api::load<Word>(elements.substr(0, described.size))));
    }
    for (const api::Field& field : described.fields) {
      const size_t size = size_t{api::info(field.type).size} * field.count;
      hash = mix(hash, stable(field.type, elements.substr(field.offset, size)));
    }
  }
  return hash;
}

template <class Input>
CallKey CallKeys::combine(Function function, const Word* args, const Input& input) const {
  const api::FunctionInfo& info = api::info(function);
  CallKey key = mix(0, api::index_of(function));
  for (size_t i = 0; i < info.param_count; ++i) {
    const api::Param& param = info.params()[i];
    if (param.role == api::Role::user_data || param.extent == api::Extent::code_file) continue;
    if (param.extent == api::Extent::value) {
      key = mix(key, stable(param.type, args[i]));
    } else if (param.is_input() && param.extent != api::Extent::code) {
      key = mix(key, args[i] != 0 ? stable(param.type, input(i)) + 1 : 0);
    } else {
      key = mix(key, args[i] != 0);
    }
  }
  return key;
}

CallKey CallKeys::of(const log::Record& record) const {
  return combine(record.entry->function, record.args.data(),
                 [&](size_t param) { return record.bytes(log::input_of(param)); });
}

CallKey CallKeys::of(Function function, const Word* args,
                     const interpose::RuntimeFacts& facts) const {
  return combine(function, args, [&](size_t param) {
    return interpose::Arguments(function, args, facts).input(param).value_or("");
  });
}

}  // namespace hsarr::replayer
