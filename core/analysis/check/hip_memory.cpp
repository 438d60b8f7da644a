#include "core/analysis/check/hip_memory.h"

#include <utility>

namespace hsarr::analysis {

void HipMemory::take_call(const log::Record& call, const Names& names) {
  using api::Function;
  if (call.by_tool() || !call.succeeded()) return;
  const Function function = call.entry->function;
  if (call.info().does(api::Effect::allocates)) return take_memory(call, names);
  if (function == Function::hsa_signal_create || function == Function::hsa_amd_signal_create) {
    return take_signal(call, api::load<api::Word>(call.output("signal")));
  }
  // These may stand between a buffer and the signals that follow it.
  if (function == Function::hsa_amd_agents_allow_access ||
      function == Function::hsa_system_get_info)
    return;
  threads_[call.thread] = {};
  follows_device_signal_ = false;
  has_a_queue_ |= call.info().does(api::Effect::makes_queue);
  if (function == Function::hsa_signal_destroy && call.subject() == device_signal_) heaps_.clear();
}

void HipMemory::take_memory(const log::Record& call, const Names& names) {
  threads_[call.thread] = {call.number};
  const bool may_be_a_heap = std::exchange(follows_device_signal_, false);
  if (call.entry->function != api::Function::hsa_amd_memory_pool_allocate) return;
  const Shape shape{call.arg("memory_pool"), call.arg("size")};
  if (may_be_a_heap && names.input_name(api::Type::pool, shape.first).starts_with("gpu")) {
    heaps_.insert(call.number);
  }
  const auto alike = device_buffers_.find(shape);
  if (alike != device_buffers_.end() && alike->second >= 2) own_.insert(call.number);
  if (!has_a_queue_) awaiting_device_signal_.emplace_back(call.number, shape);
}

void HipMemory::take_signal(const log::Record& call, api::Word signal) {
  constexpr int kSmallestPool = 4;
  LatestMemory& latest = threads_[call.thread];
  if (latest.call != 0 && ++latest.signals_since == kSmallestPool) own_.insert(latest.call);
  if (has_a_queue_) return;
  for (const auto& [number, shape] : std::exchange(awaiting_device_signal_, {})) {
    own_.insert(number);
    ++device_buffers_[shape];
  }
  device_signal_ = signal;
  follows_device_signal_ = true;
}

}  // namespace hsarr::analysis
