// The scheduler's dealings with the chooser, where threads take turns.
#include <hsarr/api/process.h>

#include "mock_hsa/device/scheduler.h"
#include "mock_hsa/queries/clock.h"
#include "mock_hsa/runtime/segment.h"

namespace hsarr::mock {

// NOLINTNEXTLINE(cppcoreguidelines-virtual-class-destructor): it is final, and never destroyed.
class ChoosersDevice final : public chooser::Device {
 public:
  void look(View& view) override {
    with_scheduler([&](Scheduler& scheduler) {
      scheduler.advance();
      choices_.clear();
      // Under the automatic policy, what is left by now is a kernel's next slice.
      if (scheduler.policy() != Policy::stepped || scheduler.runtime_.is_closing())
        choices_ = scheduler.ready();
      if (picks_for_itself(scheduler)) {
        if (!choices_.empty()) view.events.emplace_back("a device event");
      } else {
        for (const auto& choice : choices_)
          view.events.push_back(scheduler.describe(choice).description);
      }
      if (const std::optional<uint64_t> due = scheduler.next_due_)
        view.next_due.emplace(static_cast<int64_t>(*due - scheduler.runtime_.part<Clock>().now()));
    });
  }

  Aftermath carry_out(size_t event) override {
    Aftermath aftermath = Aftermath::none;
    with_scheduler([&](Scheduler& scheduler) {
      // A thread that has lost its turn may have changed things since the look.
      const std::vector<Scheduler::Choice> ready = scheduler.ready();
      if (ready.size() != choices_.size()) return;
      const Scheduler::Choice choice =
          picks_for_itself(scheduler) ? scheduler.choose(ready) : ready[event];
      scheduler.carry_out(choice);
      if (scheduler.is_within_a_kernel()) aftermath = Aftermath::kernel_goes_on;
      if (!choice.engine) aftermath = Aftermath::callback_starts;
    });
    return aftermath;
  }

  bool notice_idleness(chooser::Nanoseconds length) override {
    bool gave_way = false;
    with_scheduler([&](Scheduler& scheduler) { gave_way = scheduler.give_way_after(length); });
    return gave_way;
  }

  std::vector<std::string> stuck_work() override {
    std::vector<std::string> lines;
    with_scheduler([&](Scheduler& scheduler) {
      lines = scheduler.stuck_work();
      if (scheduler.policy() != Policy::stepped)
        std::erase_if(lines, [](const std::string& line) { return line.ends_with("be stepped"); });
    });
    return lines;
  }

  bool is_shared() override { return Segment::any_is_shared(); }

 private:
  template <class Use>
  static void with_scheduler(Use use) {
    with_runtime_for_chooser([&](Runtime& runtime) {
      auto* const scheduler = runtime.find_part<Scheduler>();
      if (scheduler && runtime.chooser && !scheduler->stopping_) use(*scheduler);
    });
  }

  static bool picks_for_itself(const Scheduler& scheduler) {
    return scheduler.policy() == Policy::seeded || scheduler.policy() == Policy::chosen;
  }

  std::vector<Scheduler::Choice> choices_;
};

chooser::Chooser* join_chooser() {
  chooser::Chooser* const chooser = chooser::Chooser::find();
  return chooser && chooser->attach(immortal<ChoosersDevice>()) ? chooser : nullptr;
}

// The watchdog looks from now on, since a deadlock on locks needs no queue. A search of device
// events starts thousands of runtimes, and has a time limit of its own.
void start_device(Runtime& runtime) {
  if (runtime.chooser || runtime.settings().policy != Policy::chosen)
    runtime.part<Scheduler>().want_threads();
}

// Empty if this thread takes no turns.
std::optional<bool> Scheduler::wait_in_turns(Locked& runtime, const Wait& wait) {
  const chooser::Chooser* const chooser = runtime_.chooser;
  if (!chooser) return {};
  const Nanoseconds began = chooser->now();
  const auto is_given_up = [&, before = abandonments_] {
    return stopping_ || (wait.polled != 0 && abandonments_ != before);
  };
  const char* const what = current_call == api::Function::count
                               ? "a call of the test's"
                               : api::info(current_call).name.data();
  for (bool has_waited = false; !is_given_up(); has_waited = true) {
    advance();
    runtime.do_deferred();
    const uint64_t progress = progress_;
    if (wait.done()) return true;
    std::optional<Nanoseconds> left = wait.timeout;
    if (left) *left -= chooser->now() - began;
    if (has_waited && left && left->count() <= 0) break;
    const auto is_over = [&] {
      return is_given_up() || (wait.drives ? wait.done() : progress_ != progress);
    };
    if (!runtime.wait_for_turn({.what = what,
                                .is_over = is_over,
                                .timeout = left,
                                .describe = wait.describe,
                                .side = "waiting"}))
      return {};
  }
  return false;
}

}  // namespace hsarr::mock
