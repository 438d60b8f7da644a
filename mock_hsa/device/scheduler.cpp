#include "mock_hsa/device/scheduler.h"

#include <fmt/format.h>
#include <hsarr/api/process.h>

#include <algorithm>
#include <random>

#include "mock_hsa/device/running_kernel.h"
#include "mock_hsa/device/signal.h"
#include "mock_hsa/queries/clock.h"

namespace hsarr::mock {

Scheduler::Scheduler(Runtime& runtime) : runtime_(runtime) { settings_changed(); }

Scheduler::~Scheduler() { polls_matter = false; }

void Scheduler::settings_changed() {
  const Settings& settings = runtime_.settings();
  if (settings.policy == Policy::seeded) random_ = std::mt19937_64(settings.seed);
  release_work_at_exit();
  update_polls_matter();
}

void Scheduler::closing() { update_polls_matter(); }

void Scheduler::update_polls_matter() const {
  polls_matter = !runtime_.chooser && (stalled_ || leaves_events_to_waiters());
}

Policy Scheduler::policy() const {
  const Policy set = runtime_.settings().policy;
  const bool has_plan = runtime_.chooser && runtime_.chooser->follows_a_plan();
  return set == Policy::automatic && has_plan ? Policy::ordered : set;
}

// While the runtime closes, tools wait for their work, and no test is left to release it.
bool Scheduler::leaves_events_to_waiters() const {
  return (policy() != Policy::automatic && policy() != Policy::stepped) || runtime_.is_closing();
}

void Scheduler::add_queue(Engine& queue) {
  engines_.push_back(&queue);
  ++queue_count_;
  want_threads();
}

void Scheduler::remove_queue(Engine& queue) { queue_count_ -= std::erase(engines_, &queue); }

void Scheduler::add_copy(const std::string& engine, Job job) {
  CopyEngine& found = copy_engines_[engine];
  Engine& lane = lane_for_this_thread(found, engine);
  job.index = found.copies++;
  lane.push(std::move(job));
  submitted();
  if (lane.head()) want_threads();
}

Callbacks::Id Scheduler::post(std::string description, Callbacks::Action task, Event::Kind kind) {
  const Callbacks::Id id = callbacks.post(kind, std::move(description), std::move(task));
  want_threads();
  return id;
}

void submit_copy(Runtime& runtime, const std::string& engine, Task task) {
  auto& scheduler = runtime.part<Scheduler>();
  for (const Condition& dependency : task.dependencies) Signal::get(runtime, dependency.signal);
  if (task.completion.handle != 0) {
    Signal::get(runtime, task.completion).has_copy_times |= scheduler.profile_copies;
  }
  scheduler.add_copy(engine, {.task = std::move(task), .timed = scheduler.profile_copies});
}

std::string Scheduler::user_of(hsa_signal_t signal) const {
  for (const Engine* engine : engines_) {
    if (std::string user = engine->user_of(signal); !user.empty()) return user;
  }
  return {};
}

bool Scheduler::runs_in_background(const Job& job) {
  RunningKernel* const kernel = job.task.kernel.get();
  if (!kernel || kernel->execution->is_over() || policy() != Policy::automatic || runtime_.chooser)
    return false;
  if (!runtime_.find_part<KernelRunner>()) wake_monitor_.notify_one();  // which starts the threads
  runtime_.part<KernelRunner>().run_in_background(*kernel);
  return has_running_kernels_ = true;
}

bool Scheduler::is_ready(Engine& engine, bool despite_hold) {
  Job* job = engine.head();
  if (!job || (engine.held && !despite_hold && !job->urgent) || (!job->started && is_held(*job)) ||
      !engine.try_start(*job) || is_held(*job) || runs_in_background(*job)) {
    return false;
  }
  const bool takes_its_time = runtime_.settings().time == Time::paced ||
                              (policy() == Policy::automatic && engine.is_timed_by_tool(*job));
  if (!takes_its_time || job->end() <= runtime_.part<Clock>().now()) return true;
  next_due_ = std::min(next_due_.value_or(UINT64_MAX), job->end());
  return false;
}

// One piece from each engine, so that none starves the others.
bool Scheduler::do_unasked_work() {
  const bool automatic = policy() == Policy::automatic;
  bool any = false;
  next_due_.reset();
  has_held_work_ = has_running_kernels_ = false;
  for (Engine* engine : engines_) {
    if (!is_ready(*engine, false) || !(automatic || engine->head()->urgent)) continue;
    // Between its slices, other threads have to get their turns.
    if (runtime_.chooser && engine->head()->task.kernel) continue;
    engine->retire();
    ++progress_;
    any = true;
  }
  return any;
}

void Scheduler::advance() {
  if (stopping_) return;
  const uint64_t progress_before = progress_;
  const std::optional<uint64_t> due_before = next_due_;
  const bool had_held_work = has_held_work_;
  while (do_unasked_work()) {
  }
  if (policy() == Policy::automatic) {
    if (const Callbacks::Id id = callbacks.any_ready()) callbacks.start(id);
  }
  if (progress_ != progress_before) changed_.notify_all();
  if (has_held_work_ && !had_held_work) idleness_.progress = UINT64_MAX;
  if ((next_due_ && next_due_ != due_before) || (has_held_work_ && !had_held_work))
    wake_monitor_.notify_one();
  if (queue_count_ != 0 || !callbacks.empty() || callbacks.busy()) want_threads();
}

void Scheduler::notify() {
  advance();
  changed_.notify_all();
}

void Scheduler::submitted() {
  if (!on_callback_thread()) ++visits_;
  advance();
  while (runtime_.settings().policy == Policy::seeded && random_() % 2 == 0) {
    // Not callbacks: the submitting thread may hold a lock that they need.
    std::vector<Choice> task = ready();
    std::erase_if(task, [](const Choice& choice) { return !choice.engine; });
    if (task.empty()) break;
    carry_out(choose(task));
  }
  changed_.notify_all();
}

void Scheduler::release_everything() {
  runtime_.change_settings().policy = Policy::automatic;
  for (Engine* engine : engines_) engine->held = false;
  update_polls_matter();
  notify();
}

std::vector<Scheduler::Choice> Scheduler::ready() {
  std::vector<Choice> choices;
  for (Engine* engine : engines_) {
    if (is_ready(*engine, runtime_.is_closing())) choices.push_back({engine});
  }
  for (const Callbacks::Id id : callbacks.ready()) choices.push_back({nullptr, id});
  return choices;
}

Event Scheduler::describe(const Choice& choice) const {
  if (!choice.engine) return callbacks.describe(runtime_, choice.callback);
  const Job& job = *choice.engine->head();
  return {job.task.kind, choice.engine->describe(job)};
}

std::vector<std::string> Scheduler::stuck_work() {
  std::vector<std::string> lines;
  for (Engine* engine : engines_) {
    if (std::string line = engine->explain(); !line.empty()) lines.push_back(std::move(line));
  }
  for (const Callbacks::Id id : callbacks.ready()) {
    lines.push_back(describe({nullptr, id}).description + " is ready to be stepped");
  }
  return lines;
}

void Scheduler::carry_out(const Choice& choice) {
  is_within_a_kernel_ = choice.engine && !choice.engine->retire();
  if (!choice.engine) callbacks.start(choice.callback);
  note_progress();
}

void Scheduler::note_progress() {
  ++progress_;
  idle_polls_ = 0;
  notify();
}

const Scheduler::Choice& Scheduler::choose(const std::vector<Choice>& choices) {
  const Settings& settings = runtime_.settings();
  if (settings.policy == Policy::seeded) return choices[random_() % choices.size()];
  if (settings.policy != Policy::chosen) return choices.front();
  std::vector<Event> events;
  events.reserve(choices.size());
  for (const Choice& choice : choices) events.push_back(describe(choice));
  const size_t index = settings.chooser(events);
  if (index >= choices.size()) {
    report_and_exit(kExitTrouble, fmt::format("the chooser picked event {}, and only {} are ready",
                                              index, choices.size()));
  }
  return choices[index];
}

bool Scheduler::drive() {
  if (!leaves_events_to_waiters()) return false;
  const std::vector<Choice> choices = ready();
  if (!choices.empty()) carry_out(choose(choices));
  return !choices.empty();
}

}  // namespace hsarr::mock
