// The API's signals: their lives, operations, waits and handlers.
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "mock_hsa/device/scheduler.h"
#include "mock_hsa/device/signal.h"
#include "mock_hsa/queries/clock.h"
#include "mock_hsa/queries/topology.h"
#include "mock_hsa/runtime/simulated.h"

namespace hsarr::mock {
namespace {

using Value = hsa_signal_value_t;

struct SignalGroup : Object {
  static constexpr ObjectKind kKind{api::Type::signal_group, "signal_group",
                                    HSA_STATUS_ERROR_INVALID_SIGNAL_GROUP};
  std::vector<hsa_signal_t> signals;
};

// Null for a doorbell or a bad handle.
SignalCell* value_cell(hsa_signal_t signal) {
  SignalCell* cell = SignalCell::at(signal);
  const bool usable =
      cell && cell->state.load(std::memory_order_relaxed) == SignalCell::State::value;
  return usable ? cell : nullptr;
}

// Refuses a bad handle. A doorbell can only be stored to, and reads as 0.
[[gnu::noinline]] Value without_value(hsa_signal_t handle, const Value* stored = nullptr) {
  Locked runtime(kOpenOrNot);
  const Signal& signal = Signal::get(*runtime, handle);
  if (signal.doorbell && stored) signal.doorbell->ring(runtime, *stored);
  return 0;
}

[[gnu::noinline]] void tell_watchers(SignalCell& cell) {
  if (Locked::is_in_use_here()) return;
  const Locked runtime(kOpenOrNot);
  cell.watched = false;
  auto* scheduler = runtime->find_part<Scheduler>();
  if (!scheduler) return;
  scheduler->callbacks.note_change({api::to_word(&cell)});
  scheduler->notify();
}

[[gnu::cold, gnu::noinline]] Value load_slowly(api::Function function, hsa_signal_t signal) {
  return as_call(function, [&] {
    if (polls_matter && !Locked::is_in_use_here()) {
      Locked runtime(kOpenOrNot);
      note_poll(runtime, signal.handle);
    }
    SignalCell* cell = value_cell(signal);
    return cell ? cell->value().load(std::memory_order_acquire) : without_value(signal);
  });
}

// Every order is given acquire and release, which no program can tell from less.
Value load(api::Function function, hsa_signal_t signal) {
  SignalCell* cell = value_cell(signal);
  if (!cell || polls_matter.load(std::memory_order_relaxed)) return load_slowly(function, signal);
  return cell->value().load(std::memory_order_acquire);
}

[[gnu::noinline]] void ring_or_refuse(api::Function function, hsa_signal_t signal, Value value) {
  as_call(function, [&] { without_value(signal, &value); });
}

void store(api::Function function, hsa_signal_t signal, Value value, bool wake) {
  SignalCell* cell = value_cell(signal);
  if (!cell) return ring_or_refuse(function, signal, value);
  cell->value().store(value, std::memory_order_release);
  if (wake && cell->watched.load(std::memory_order_relaxed)) tell_watchers(*cell);
}

template <class Change>
Value update(hsa_signal_t signal, Change change) {
  SignalCell* cell = value_cell(signal);
  if (!cell) return without_value(signal);
  const Value before = change(cell->value());
  if (cell->watched.load(std::memory_order_relaxed)) tell_watchers(*cell);
  return before;
}

Value compare_and_swap(hsa_signal_t signal, Value expected, Value value) {
  return update(signal, [&](auto current) {
    current.compare_exchange_strong(expected, value);
    return expected;
  });
}

// The index of the first condition that holds, or UINT32_MAX after a timeout or once a signal has
// been destroyed. `value` is the last one read, and 0 for a destroyed signal.
uint32_t wait_for_any(Locked& runtime, std::span<const Condition> conditions, uint64_t ticks,
                      Value& value) {
  for (const Condition& condition : conditions) {
    Signal::get(*runtime, condition.signal);
    // ROCr's waits give up at once on such a condition.
    if (api::to_word(condition.comparison) > HSA_SIGNAL_CONDITION_GTE) return UINT32_MAX;
  }
  uint32_t index = UINT32_MAX;
  Scheduler::Wait wait;
  wait.done = [&] {
    index = UINT32_MAX;  // the chooser asks long before the thread goes on
    for (uint32_t at = 0; at < conditions.size() && index == UINT32_MAX; ++at) {
      SignalCell* cell = value_cell(conditions[at].signal);
      value = cell ? cell->watch() : 0;
      if (!cell) return true;
      if (conditions[at].holds_for(value)) index = at;
    }
    return index != UINT32_MAX;
  };
  wait.describe = [&] {
    std::string text;
    for (const Condition& condition : conditions) {
      text += (text.empty() ? "" : " or ") + describe(*runtime, condition);
    }
    return text;
  };
  constexpr std::chrono::nanoseconds kAsGoodAsNever = std::chrono::hours(24);
  const uint64_t timeout = runtime->part<Clock>().to_nanoseconds(ticks);
  if (timeout < static_cast<uint64_t>(kAsGoodAsNever.count())) wait.timeout.emplace(timeout);
  if (!conditions.empty()) wait.polled = conditions.front().signal.handle;
  runtime->part<Scheduler>().block(runtime, wait);
  return index;
}

Value wait(const Condition& condition, uint64_t ticks) {
  SignalCell* cell = value_cell(condition.signal);
  if (!cell) return without_value(condition.signal);
  Value value = cell->value().load(std::memory_order_acquire);
  if (condition.holds_for(value)) return value;
  Locked runtime;
  value = 0;
  wait_for_any(runtime, {&condition, 1}, ticks, value);
  return value;
}

std::vector<Condition> zip(size_t count, const hsa_signal_t* signals,
                           const hsa_signal_condition_t* comparisons, const Value* values) {
  require(count == 0 || (signals && comparisons && values), "one of the three arrays is null");
  std::vector<Condition> conditions;
  conditions.reserve(count);
  for (size_t at = 0; at < count; ++at) {
    conditions.emplace_back(signals[at], comparisons[at], values[at]);
  }
  return conditions;
}

// Whether a signal with these consumers is polled: it is unless a CPU is among them.
bool only_devices_consume(Runtime& runtime, std::span<const hsa_agent_t> consumers) {
  bool only_devices = !consumers.empty();
  for (const hsa_agent_t& consumer : consumers) {
    const auto same = [&](hsa_agent_t other) { return other.handle == consumer.handle; };
    require(std::none_of(consumers.data(), &consumer, same), "a consumer is listed twice");
    const auto* agent = runtime.objects.find<Agent>(consumer);
    if (agent && agent->device == HSA_DEVICE_TYPE_CPU) only_devices = false;
  }
  return only_devices;
}

}  // namespace

hsa_status_t simulated::hsa_signal_create(Value value, uint32_t consumer_count,
                                          const hsa_agent_t* consumers, hsa_signal_t* handle) {
  return simulated::hsa_amd_signal_create(value, consumer_count, consumers, 0, handle);
}

hsa_status_t simulated::hsa_amd_signal_create(Value value, uint32_t consumer_count,
                                              const hsa_agent_t* consumers, uint64_t attributes,
                                              hsa_signal_t* handle) {
  const Locked runtime;
  require(handle, "the pointer for the signal is null");
  bool polled = attributes & (HSA_AMD_SIGNAL_IPC | HSA_AMD_SIGNAL_AMD_GPU_ONLY);
  if (!polled && consumer_count != 0) {
    require(consumers, "the list of consumers is null");
    polled = only_devices_consume(*runtime, {consumers, consumer_count});
  }
  Signal* signal = attributes & HSA_AMD_SIGNAL_IPC ? Signal::create_for_ipc(*runtime, value)
                                                   : Signal::create(*runtime, value);
  if (!signal) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  signal->polled = polled || !runtime->settings().interrupts;
  *handle = signal->as<hsa_signal_t>();
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_signal_destroy(hsa_signal_t handle) {
  const Locked runtime;
  Signal& signal = Signal::get(*runtime, handle);
  require(!signal.doorbell, "a doorbell belongs to its queue", HSA_STATUS_ERROR_INVALID_SIGNAL);
  auto* scheduler = runtime->find_part<Scheduler>();
  if (scheduler) {
    if (const std::string user = scheduler->user_of(handle); !user.empty()) {
      note_misuse(*runtime,
                  {Misuse::Kind::destroyed_in_use,
                   fmt::format("hsa_signal_destroy: {} still refers to {}", user, signal.name())},
                  true);
    }
    scheduler->callbacks.drop_handlers(handle);
  }
  const bool watched = signal.cell.watched.load(std::memory_order_relaxed);
  runtime->objects.destroy(signal);
  if (scheduler && watched) scheduler->notify();
  return HSA_STATUS_SUCCESS;
}

#define HSARR_ACQUIRING(order)                                                                     \
  Value simulated::hsa_signal_load_##order(hsa_signal_t signal) {                                  \
    return load(api::Function::hsa_signal_load_##order, signal);                                   \
  }                                                                                                \
  Value simulated::hsa_signal_wait_##order(hsa_signal_t signal, hsa_signal_condition_t comparison, \
                                           Value value, uint64_t ticks, hsa_wait_state_t) {        \
    return wait({signal, comparison, value}, ticks);                                               \
  }
HSARR_ACQUIRING(relaxed)
HSARR_ACQUIRING(scacquire)

#define HSARR_RELEASING(order)                                                        \
  void simulated::hsa_signal_store_##order(hsa_signal_t signal, Value value) {        \
    store(api::Function::hsa_signal_store_##order, signal, value, true);              \
  }                                                                                   \
  void simulated::hsa_signal_silent_store_##order(hsa_signal_t signal, Value value) { \
    store(api::Function::hsa_signal_silent_store_##order, signal, value, false);      \
  }
HSARR_RELEASING(relaxed)
HSARR_RELEASING(screlease)

#define HSARR_UPDATE(Result, name, method)                                                   \
  Result simulated::name(hsa_signal_t signal, Value value) {                                 \
    return static_cast<Result>(update(signal, [&](auto now) { return now.method(value); })); \
  }
#define HSARR_UPDATING(order)                                                                 \
  HSARR_UPDATE(void, hsa_signal_and_##order, fetch_and)                                       \
  HSARR_UPDATE(void, hsa_signal_or_##order, fetch_or)                                         \
  HSARR_UPDATE(void, hsa_signal_xor_##order, fetch_xor)                                       \
  HSARR_UPDATE(void, hsa_signal_add_##order, fetch_add)                                       \
  HSARR_UPDATE(void, hsa_signal_subtract_##order, fetch_sub)                                  \
  HSARR_UPDATE(Value, hsa_signal_exchange_##order, exchange)                                  \
  Value simulated::hsa_signal_cas_##order(hsa_signal_t signal, Value expected, Value value) { \
    return compare_and_swap(signal, expected, value);                                         \
  }
HSARR_UPDATING(relaxed)
HSARR_UPDATING(scacquire)
HSARR_UPDATING(screlease)
HSARR_UPDATING(scacq_screl)

uint32_t simulated::hsa_amd_signal_wait_any(uint32_t count, hsa_signal_t* signals,
                                            hsa_signal_condition_t* comparisons, Value* values,
                                            uint64_t ticks, hsa_wait_state_t, Value* satisfying) {
  Locked runtime(kOpenOrNot);
  if (!runtime->is_open()) return 0;
  Value value = 0;
  std::vector<Condition> conditions = zip(count, signals, comparisons, values);
  std::vector<uint32_t> positions;
  const auto is_skipped = [](const Condition& each) {
    return has(Quirk::skips_null_signals) && each.signal.handle == 0;
  };
  for (uint32_t at = 0; at < count; ++at) {
    if (!is_skipped(conditions[at])) positions.push_back(at);
  }
  if (std::erase_if(conditions, is_skipped) != 0 && conditions.empty()) return UINT32_MAX;
  const uint32_t index = wait_for_any(runtime, conditions, ticks, value);
  if (index == UINT32_MAX) return index;
  if (satisfying) *satisfying = value;
  return positions[index];
}

// No signal has a driver's event behind it, and 0 says so.
hsa_status_t simulated::hsa_amd_signal_get_event_id(hsa_signal_t signal, uint32_t* id) {
  Signal::get(*Locked(), signal);
  require(id, "the pointer for the id is null");
  *id = 0;
  return HSA_STATUS_SUCCESS;
}

// Each condition has to hold at some moment, not all of them at once.
uint32_t simulated::hsa_amd_signal_wait_all(uint32_t count, hsa_signal_t* signals,
                                            hsa_signal_condition_t* comparisons, Value* values,
                                            uint64_t ticks, hsa_wait_state_t, Value* satisfying) {
  Locked runtime;
  std::vector<Condition> unmet = zip(count, signals, comparisons, values);
  if (satisfying) std::fill_n(satisfying, count, 0);
  std::vector<Value*> outputs;
  for (uint32_t at = 0; at < count; ++at) {
    if (signals[at].handle != 0) outputs.push_back(satisfying ? satisfying + at : nullptr);
  }
  std::erase_if(unmet, [](const Condition& condition) { return condition.signal.handle == 0; });
  const uint64_t began = runtime->part<Clock>().now();
  while (!unmet.empty()) {
    const Clock& clock = runtime->part<Clock>();
    const uint64_t left = ticks - std::min(ticks, clock.to_ticks(clock.now() - began));
    Value value = 0;
    const uint32_t index = wait_for_any(runtime, unmet, left, value);
    if (index == UINT32_MAX) return index;
    if (outputs[index]) *outputs[index] = value;
    unmet.erase(unmet.begin() + index);
    outputs.erase(outputs.begin() + index);
  }
  return 0;
}

hsa_status_t simulated::hsa_signal_group_create(uint32_t count, const hsa_signal_t* signals,
                                                uint32_t consumer_count,
                                                const hsa_agent_t* consumers,
                                                hsa_signal_group_t* handle) {
  const Locked runtime;
  require(count != 0, "the group has no signals");
  require(signals && handle && (consumers || consumer_count == 0), "a pointer is null");
  auto group = std::make_unique<SignalGroup>();
  group->signals.assign(signals, signals + count);
  for (const hsa_signal_t signal : group->signals) Signal::get(*runtime, signal);
  for (const hsa_agent_t agent : std::span(consumers, consumer_count)) {
    runtime->objects.get<Agent>(agent);
  }
  *handle = runtime->objects.add(std::move(group)).as<hsa_signal_group_t>();
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_signal_group_destroy(hsa_signal_group_t handle) {
  const Locked runtime;
  runtime->objects.destroy(runtime->objects.get<SignalGroup>(handle));
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_signal_group_wait_any_relaxed(hsa_signal_group_t handle,
                                                          const hsa_signal_condition_t* comparisons,
                                                          const Value* values, hsa_wait_state_t,
                                                          hsa_signal_t* signal, Value* value) {
  Locked runtime;
  const auto& signals = runtime->objects.get<SignalGroup>(handle).signals;
  require(signal, "the pointer for the signal is null");
  const auto conditions = zip(signals.size(), signals.data(), comparisons, values);
  Value seen = 0;
  const uint32_t index = wait_for_any(runtime, conditions, UINT64_MAX, seen);
  require(index != UINT32_MAX, "a condition is invalid, or its signal was destroyed");
  *signal = conditions[index].signal;
  if (value) *value = seen;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_signal_group_wait_any_scacquire(
    hsa_signal_group_t handle, const hsa_signal_condition_t* comparisons, const Value* values,
    hsa_wait_state_t hint, hsa_signal_t* signal, Value* value) {
  return simulated::hsa_signal_group_wait_any_relaxed(handle, comparisons, values, hint, signal,
                                                      value);
}

hsa_status_t simulated::hsa_amd_signal_async_handler(hsa_signal_t handle,
                                                     hsa_signal_condition_t comparison, Value value,
                                                     hsa_amd_signal_handler handler, void* data) {
  const Locked runtime;
  require(handler, "the handler is null");
  require(!Signal::get(*runtime, handle).polled || !runtime->settings().interrupts,
          "the signal raises no interrupt", HSA_STATUS_ERROR_INVALID_SIGNAL);
  auto& scheduler = runtime->part<Scheduler>();
  scheduler.callbacks.add_handler({handle, comparison, value}, handler, data);
  scheduler.notify();
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_signal_value_pointer(hsa_signal_t handle, volatile Value** value) {
  const Locked runtime;
  require(value, "the pointer for the address is null");
  Signal& signal = Signal::get(*runtime, handle);
  require(signal.polled && !signal.doorbell,
          "only a polled signal's value may be written directly");
  *value = &signal.cell.abi.value;
  return HSA_STATUS_SUCCESS;
}

}  // namespace hsarr::mock
