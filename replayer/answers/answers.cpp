#include "replayer/answers/answers.h"

#include <algorithm>

#include "core/interpose/owners.h"

namespace hsarr::replayer {
namespace {

const api::AttributeInfo* attribute_asked(const api::FunctionInfo& function, const Word* args) {
  if (function.domain == api::Domain::none) return nullptr;
  return api::find_attribute(function.domain, args[function.params().back().related]);
}

}  // namespace

void Reply::write(Function function, const Word* args, const interpose::RuntimeFacts& facts) const {
  const api::FunctionInfo& info = api::info(function);
  for (const auto& [param, value] : outputs) {
    // Keys are hashes, so a log can make this the reply to quite another question.
    if (param >= info.param_count || !info.params()[param].is_output() || args[param] == 0)
      continue;
    auto* to = api::from_word<char*>(args[param]);
    const api::Extent extent = info.params()[param].extent;
    if (extent == api::Extent::attribute) {
      const api::AttributeInfo* asked = attribute_asked(info, args);
      if (asked && asked->shape != api::Shape::terminated_text)
        api::write_attribute(*asked, value, to);
    } else if (extent == api::Extent::text_pointer) {
      api::bytes_of(value.c_str()).copy(to, sizeof(const char*));
    } else {
      value.copy(to, interpose::Arguments(function, args, facts).output_bound(param).value_or(0));
    }
  }
}

bool Answers::is_bound_to_one_run(Function function, const Word* args) {
  const api::AttributeInfo* attribute = attribute_asked(api::info(function), args);
  if (!attribute) return function == Function::hsa_isa_from_name;
  const api::Category category = api::info(attribute->type).category;
  // The snapshot's texts are known to fit the buffers that their lengths call for.
  const bool is_sized_text = attribute->shape == api::Shape::terminated_text ||
                             attribute->name == "HSA_ISA_INFO_NAME_LENGTH";
  return category == api::Category::handle || category == api::Category::address || is_sized_text ||
         attribute->name == "HSA_SYSTEM_INFO_TIMESTAMP" ||
         attribute->name == "HSA_AMD_AGENT_INFO_CLOCK_COUNTERS";
}

void Answers::add(CallKey key, const log::Record& record) {
  const api::FunctionInfo& info = record.info();
  Reply reply{record.result};
  if (record.succeeded()) {
    if (is_bound_to_one_run(record.entry->function, record.args.data())) return;
    for (size_t i = 0; i < info.param_count; ++i) {
      const api::Param& param = info.params()[i];
      if (!param.is_output() || record.args[i] == 0) continue;
      const std::optional<std::string_view> output = record.find(log::output_of(i));
      // Success without its output is no answer.
      if (!output && param.extent != api::Extent::one_if_true) return;
      if (param.extent == api::Extent::attribute && !attribute_asked(info, record.args.data()))
        return;
      if (output) reply.outputs.emplace_back(i, *output);
    }
  }
  Question& question = questions_[key];
  question.overall.add(reply);
  question.by_thread[std::string(record.lineage)].add(reply);
}

const Reply* Answers::take(CallKey key) {
  const auto found = questions_.find(key);
  if (found == questions_.end()) return nullptr;
  Question& question = found->second;

  const auto own = question.by_thread.find(interpose::lineage_of_this_thread());
  return own != question.by_thread.end() ? own->second.take() : question.overall.take();
}

const Reply* Answers::first(CallKey key) const {
  const auto found = questions_.find(key);
  return found == questions_.end() ? nullptr : &found->second.overall.runs.front().first;
}

const Reply* Answers::only(CallKey key) const {
  const auto found = questions_.find(key);
  if (found == questions_.end() || found->second.overall.runs.size() != 1) return nullptr;
  return &found->second.overall.runs.front().first;
}

void Answers::Sequence::add(const Reply& reply) {
  if (runs.empty() || runs.back().first != reply) {
    runs.emplace_back(reply, runs.empty() ? 0 : runs.back().second);
  }
  ++runs.back().second;
}

const Reply* Answers::Sequence::take() {
  const auto run = std::ranges::upper_bound(runs, given++, {}, &std::pair<Reply, uint64_t>::second);
  return run == runs.end() ? &runs.back().first : &run->first;
}

}  // namespace hsarr::replayer
