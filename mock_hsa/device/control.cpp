// The part of control.h that is about devices.
#include <hsarr/api/process.h>
#include <hsarr/api/slots.h>
#include <unistd.h>

#include <algorithm>
#include <stdexcept>
#include <thread>

#include "core/base/old_libc.h"
#include "mock_hsa/device/sampling.h"
#include "mock_hsa/queries/clock.h"

namespace hsarr::mock {
namespace {

// A test's own mistake is an exception, where a call's would be a status.
template <class Action>
auto controlled(Action action) {
  try {
    Locked runtime;
    return action(runtime, runtime->part<Scheduler>());
  } catch (const Refusal& refusal) {
    throw std::invalid_argument("hsarr: " + refusal.reason);
  }
}

template <class Action>
auto with_hardware_queue(const hsa_queue_t* handle, Action action) {
  return controlled([&](Locked& runtime, Scheduler& scheduler) {
    HardwareQueue* queue = runtime->objects.get<Queue>(handle).hardware();
    if (!queue) refuse(HSA_STATUS_ERROR, "the runtime does not run a soft queue");
    return action(*runtime, scheduler, *queue);
  });
}

template <class Action>
bool if_sampling(hsa_agent_t gpu, Action action) {
  return controlled([&](Locked& runtime, Scheduler& scheduler) {
    Sampler* sampler = Sampler::of(*runtime, get_gpu(*runtime, gpu));
    if (!sampler || !sampler->is_started()) return false;
    action(*sampler);
    scheduler.notify();
    return true;
  });
}

void set_policy(Policy policy, Chooser chooser = {}, uint64_t seed = 0) {
  const Locked runtime(kOpenOrNot);
  Settings& settings = runtime->change_settings();
  settings.policy = policy;
  settings.chooser = std::move(chooser);
  settings.seed = seed;
  if (auto* scheduler = runtime->find_part<Scheduler>()) {
    scheduler->settings_changed();
    scheduler->notify();
  }
}

void require_other_thread(const Scheduler& scheduler) {
  require(!scheduler.on_callback_thread(), "a handler cannot wait for handlers");
}

bool callback_runs(const Scheduler& scheduler) {
  return scheduler.callbacks.busy() && !scheduler.callbacks.restless();
}

// By default, only `done` carries out events meanwhile.
bool wait_until(Locked& runtime, std::function<bool()> done,
                std::optional<std::chrono::nanoseconds> timeout = {}, bool drives = false) {
  return runtime->part<Scheduler>().block(runtime,
                                          {.done = std::move(done),
                                           .describe = [] { return "a handler to return"; },
                                           .timeout = timeout,
                                           .drives = drives});
}

void run_until_quiet(bool callbacks_only) {
  if (!Locked(kOpenOrNot)->is_open()) return;
  controlled([&](Locked& runtime, Scheduler& scheduler) {
    require_other_thread(scheduler);
    const bool chooser_drives = scheduler.policy() == Policy::ordered;
    const auto is_quiet = [&] {
      while (!callback_runs(scheduler)) {
        std::vector<Scheduler::Choice> choices = scheduler.ready();
        if (callbacks_only) std::erase_if(choices, [](const auto& each) { return each.engine; });
        if (choices.empty()) {
          return !scheduler.callbacks.has_more() && (callbacks_only || !scheduler.work_in_flight());
        }
        if (chooser_drives) break;
        scheduler.carry_out(scheduler.choose(choices));
        if (scheduler.is_within_a_kernel()) break;
      }
      return false;
    };
    wait_until(runtime, is_quiet, {}, chooser_drives);
  });
}

// The process that opened the runtime. A forked child leaves its parent's work alone.
std::atomic<pid_t> holder{0};

void release_held_work() {
  if (holder != getpid()) return;
  Locked runtime(kOpenOrNot);
  auto* scheduler = runtime->find_part<Scheduler>();
  if (!scheduler) return;
  scheduler->release_everything();
  // So that handlers run before the statics that they use are destroyed.
  if (scheduler->on_callback_thread()) return;
  const auto is_quiet = [&] {
    return !callback_runs(*scheduler) && !scheduler->callbacks.has_more();
  };
  // A handler that is stuck is waited for only once.
  if (!is_quiet() && !wait_until(runtime, is_quiet, std::chrono::seconds(2))) holder = -1;
}

}  // namespace

void release_work_at_exit() {
  if (holder.exchange(getpid()) == 0) std::atexit(release_held_work);
  // The main thread's thread-local objects go before any exit handler, whenever that was
  // registered.
  struct AtMainThreadsEnd {
    ~AtMainThreadsEnd() { release_held_work(); }
  };
  if (gettid() == getpid()) {
    thread_local const AtMainThreadsEnd release;
  }
}

void run_automatically() { set_policy(Policy::automatic); }
void run_stepped() { set_policy(Policy::stepped); }
void run_seeded(uint64_t seed) { set_policy(Policy::seeded, {}, seed); }

void run_chosen(Chooser chooser) {
  if (!chooser) throw std::invalid_argument("hsarr: the chooser is empty");
  set_policy(Policy::chosen, std::move(chooser));
}

std::vector<Event> ready_events() {
  return controlled([](Locked&, Scheduler& scheduler) {
    scheduler.advance();
    std::vector<Event> events;
    for (const auto& choice : scheduler.ready()) events.push_back(scheduler.describe(choice));
    return events;
  });
}

bool step(size_t index) {
  return controlled([&](Locked& runtime, Scheduler& scheduler) {
    scheduler.advance();
    const std::vector<Scheduler::Choice> choices = scheduler.ready();
    if (index >= choices.size()) return false;
    scheduler.carry_out(choices[index]);
    if (choices[index].engine) return true;
    wait_until(runtime, [&] { return !callback_runs(scheduler); });
    return true;
  });
}

void settle() { run_until_quiet(false); }
void wait_for_handlers() { run_until_quiet(true); }

void execute_kernels(bool execute) {
  const Locked runtime(kOpenOrNot);
  runtime->change_settings().executes = execute;
}

void set_watchdog(std::chrono::milliseconds timeout) {
  const Locked runtime(kOpenOrNot);
  runtime->change_settings().watchdog = timeout;
}

void hold(const hsa_queue_t* handle) {
  with_hardware_queue(handle,
                      [](Runtime&, Scheduler&, HardwareQueue& queue) { queue.held = true; });
  release_work_at_exit();
}

void release(const hsa_queue_t* handle) {
  with_hardware_queue(handle, [](Runtime&, Scheduler& scheduler, HardwareQueue& queue) {
    queue.held = false;
    scheduler.notify();
  });
}

bool complete_dispatch(const hsa_queue_t* handle,
                       std::optional<std::chrono::nanoseconds> duration) {
  bool completed = false;
  // False if a kernel needs more slices.
  const auto go_on = [&](Runtime&, Scheduler& scheduler, HardwareQueue& queue) {
    require(!duration || duration->count() >= 0, "the duration is negative");
    while (Job* job = queue.head()) {
      const bool is_dispatch = job->task.kind == Event::Kind::dispatch;
      if ((is_dispatch && completed) || !queue.try_start(*job)) break;
      if (is_dispatch && duration) job->task.duration = duration->count();
      if (!queue.retire()) return false;
      completed |= is_dispatch;
    }
    scheduler.note_progress();
    return true;
  };
  while (!with_hardware_queue(handle, go_on)) std::this_thread::yield();
  return completed;
}

void raise_queue_error(const hsa_queue_t* handle, hsa_status_t error) {
  with_hardware_queue(handle, [&](Runtime&, Scheduler& scheduler, HardwareQueue& queue) {
    queue.fail(error);
    scheduler.notify();
  });
}

void raise_memory_fault(hsa_agent_t handle, uint64_t address, uint32_t reasons) {
  controlled([&](Locked& runtime, Scheduler& scheduler) {
    const Agent& gpu = get_gpu(*runtime, handle);
    post_memory_fault(*runtime, gpu, address, reasons,
                      gpu.name() + " at " + runtime->objects.describe(api::Type::address, address));
    scheduler.notify();
  });
}

void use_time(Time time) {
  const Locked runtime(kOpenOrNot);
  runtime->change_settings().time = time;
}

std::chrono::nanoseconds now() {
  return controlled([](Locked& runtime, Scheduler&) {
    return std::chrono::nanoseconds(runtime->part<Clock>().read());
  });
}

void advance_time(std::chrono::nanoseconds by) {
  controlled([&](Locked& runtime, Scheduler&) {
    auto& clock = runtime->part<Clock>();
    require(clock.is_virtual() && by.count() >= 0, "only virtual time can be moved, and only on");
    clock.advance_to(clock.now() + by.count());
  });
}

void skew_clock(std::chrono::nanoseconds ahead) {
  controlled([&](Locked& runtime, Scheduler&) { runtime->part<Clock>().skew(ahead.count()); });
}

void raise_scratch_event(const hsa_queue_t* handle, ScratchEvent event, size_t bytes) {
  with_hardware_queue(handle, [&](Runtime& runtime, Scheduler& scheduler, HardwareQueue& queue) {
    if (!api::find_slot(live_table(), api::Function::hsa_amd_tool_scratch_event_alloc_start))
      refuse(HSA_STATUS_ERROR, "this release of ROCm has no scratch events");
    post_scratch_news(
        runtime, {.event = event, .queue = handle, .dispatch = queue.read_index(), .bytes = bytes});
    scheduler.notify();
  });
}

void set_samples_per_dispatch(std::optional<size_t> count) {
  const Locked runtime(kOpenOrNot);
  runtime->change_settings().samples_per_dispatch = count;
}

Sample sample_of(const hsa_queue_t* handle, uint64_t offset) {
  return with_hardware_queue(handle, [&](Runtime& runtime, Scheduler&, HardwareQueue& queue) {
    const auto dispatch = queue.current_dispatch();
    if (!dispatch) refuse(HSA_STATUS_ERROR, "the queue has had no dispatch");
    auto& clock = runtime.part<Clock>();
    return take_sample(queue, *dispatch, offset, clock.to_ticks(clock.read()));
  });
}

bool produce_samples(hsa_agent_t gpu, const std::vector<Sample>& samples) {
  return if_sampling(gpu, [&](Sampler& sampler) {
    for (const Sample& sample : samples) sampler.produce(sample);
  });
}

bool lose_samples(hsa_agent_t gpu, size_t count) {
  return if_sampling(gpu, [&](Sampler& sampler) { sampler.lose(count); });
}

void deliver_samples(hsa_agent_t gpu) {
  controlled([&](Locked& runtime, Scheduler& scheduler) {
    require_other_thread(scheduler);
    Sampler* sampler = Sampler::of(*runtime, get_gpu(*runtime, gpu));
    if (!sampler) refuse(HSA_STATUS_ERROR, "the GPU has no sampler");
    const Callbacks::Id delivery = sampler->post_delivery(true);
    wait_until(runtime, [&] {
      Callbacks& callbacks = scheduler.callbacks;
      if (callbacks.is_pending(delivery) && !callbacks.busy())
        scheduler.carry_out({nullptr, delivery});
      return !callbacks.is_pending(delivery);
    });
  });
}

SampleCounts sample_counts(hsa_agent_t gpu) {
  return controlled([&](Locked& runtime, Scheduler&) {
    return Sampler::counts_of(*runtime, get_gpu(*runtime, gpu));
  });
}

}  // namespace hsarr::mock
