#include "mock_hsa/device/engine.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "mock_hsa/device/running_kernel.h"
#include "mock_hsa/device/scheduler.h"
#include "mock_hsa/device/signal.h"
#include "mock_hsa/queries/clock.h"
#include "mock_hsa/runtime/table.h"

namespace hsarr::mock {
namespace {

// Work that ends this soon is waited out, so that its end is never after it was seen to be done.
constexpr uint64_t kLongestSpin = 20'000;

bool holds(const Condition& condition) {
  return condition.holds_for(SignalCell::at(condition.signal)->watch());
}

bool concerns_plugins(const DeviceWork& task) { return task.dispatch || task.destination; }

}  // namespace

void Engine::push(Job job) {
  Job& stored = jobs_.emplace_back(std::move(job));
  if (stored.task.kind == Event::Kind::dispatch) stored.task.identity.dispatch = &stored.packet;
}

Job* Engine::head() {
  if (jobs_.empty()) refill();
  return jobs_.empty() ? nullptr : &jobs_.front();
}

bool Engine::try_start(Job& job) {
  if (job.started) return true;
  Task& task = job.task;
  const size_t met = std::count_if(task.dependencies.begin(), task.dependencies.end(), holds);
  if (met < task.dependencies.size() && !(task.any_dependency && met > 0)) return false;
  if (task.gate && !task.gate()) return false;

  job.started = true;
  job.start = std::max(runtime_.part<Clock>().now(), free_at_);
  for (const Condition& dependency : task.dependencies) {
    if (const Signal* signal = runtime_.objects.find<Signal>(dependency.signal)) {
      job.start = std::max(job.start, signal->completed_at);
    }
  }
  task.identity.id = runtime_.part<Scheduler>().next_work_id();
  task.duration += 10 * (task.identity.id % 50);
  if (!concerns_plugins(task.identity)) return true;
  std::optional<uint64_t> known;
  for (Plugin* plugin : attached_plugins()) {
    const auto duration = plugin ? plugin->work_started(task.identity) : std::nullopt;
    if (!known) known = duration;
  }
  task.duration = known.value_or(task.duration);
  return true;
}

bool Engine::is_timed_by_tool(const Job& job) const {
  return job.timed && runtime_.has_tools && !runtime_.chooser &&
         runtime_.settings().time == Time::real &&
         job.end() > runtime_.part<Clock>().now() + kLongestSpin;
}

bool Engine::retire() {
  Job& stored = jobs_.front();
  if (RunningKernel* const kernel = stored.task.kernel.get()) {
    const gpu::Execution& execution = *kernel->execution;
    if (!execution.is_over()) runtime_.part<KernelRunner>().run_slice(*kernel);
    if (!execution.is_over()) return false;
    if (execution.failure()) {
      halt(kernel->report(*execution.failure()));
      return true;
    }
  }
  if (stored.task.effect) stored.task.effect(runtime_);
  retiring(stored);
  if (concerns_plugins(stored.task.identity)) {
    for (Plugin* plugin : attached_plugins()) {
      if (plugin) plugin->work_completing(stored.task.identity);
    }
  }
  const Job job = std::move(stored);
  jobs_.pop_front();

  auto& clock = runtime_.part<Clock>();
  free_at_ = job.end();
  clock.advance_to(job.end());
  // Under the automatic policy the scheduler has waited. Under others the order must not depend on
  // it.
  while (is_timed_by_tool(job)) std::this_thread::sleep_for(std::chrono::nanoseconds(kLongestSpin));
  while (!runtime_.chooser && job.end() - clock.now() - 1 < kLongestSpin) {
  }
  if (job.task.completion.handle != 0) signal_completion(job);
  retired(job);
  return true;
}

void Engine::signal_completion(const Job& job) {
  auto* signal = runtime_.objects.find<Signal>(job.task.completion);
  if (!signal) {
    const auto fate = runtime_.objects.describe(api::Type::signal, job.task.completion.handle);
    return note_misuse(runtime_,
                       {Misuse::Kind::use_after_destroy, describe(job) + " completes " + fate});
  }
  if (signal->doorbell) return signal->doorbell->ring_from_device();
  if (job.timed) {
    const auto& clock = runtime_.part<Clock>();
    signal->cell.abi.start_ts = clock.to_ticks(job.start);
    signal->cell.abi.end_ts = clock.to_ticks(job.end());
  }
  signal->completed_at = job.end();
  signal->cell.value().fetch_sub(1, std::memory_order_acq_rel);
  runtime_.part<Scheduler>().callbacks.note_change(job.task.completion);
}

std::string Engine::describe(const Job& job) const {
  if (job.task.kind == Event::Kind::copy) return fmt::format("{} copy {}", label_, job.index);
  const char* kind = job.task.kind == Event::Kind::dispatch  ? "dispatch"
                     : job.task.kind == Event::Kind::barrier ? "barrier"
                                                             : "vendor";
  return fmt::format("{} packet {} ({})", label_, job.index, kind);
}

bool Engine::uses(const Task& task, hsa_signal_t signal) {
  return task.completion.handle == signal.handle ||
         std::any_of(task.dependencies.begin(), task.dependencies.end(),
                     [&](const Condition& each) { return each.signal.handle == signal.handle; });
}

std::string Engine::user_of(hsa_signal_t signal) const {
  for (const Job& job : jobs_) {
    // A barrier may read its signals until it retires. A copy has read its own once it has started.
    const bool reads = !job.started || job.task.kind == Event::Kind::barrier;
    if (reads ? uses(job.task, signal) : job.task.completion.handle == signal.handle) {
      return describe(job);
    }
  }
  return {};
}

std::string Engine::explain() {
  const Job* job = head();
  if (!job) return {};
  std::string text = describe(*job);
  if (const api::Word completion = job->task.completion.handle) {
    text += ", which completes " + runtime_.objects.name_of(api::Type::signal, completion) + ",";
  }
  if (held) return text + " is held";
  std::string unmet;
  for (const Condition& dependency : job->task.dependencies) {
    if (job->started || holds(dependency)) continue;
    if (!unmet.empty()) unmet += job->task.any_dependency ? " or " : " and ";
    unmet += mock::describe(runtime_, dependency);
  }
  if (unmet.empty() && !job->started && job->task.gate) unmet = "a value in memory";
  return text + (unmet.empty() ? " is ready to be stepped" : " waits for " + unmet);
}

}  // namespace hsarr::mock
