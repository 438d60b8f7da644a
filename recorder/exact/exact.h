// Recording under --exact: hands out turns in the order in which threads ask, and logs them.
#pragma once

#include <set>
#include <variant>

#include "core/log/entries.h"
#include "core/threads/turns.h"

namespace hsarr::recorder {

class ExactRecorder final : public threads::Turns {
 public:
  using Function = api::Function;
  using Word = api::Word;

  // Before the log's header is written, and after its first records. Turns that were taken before
  // the runtime opened are held until then.
  void runtime_opening() { begin(0); }
  void log_opened();

  // Around the writing of a record, and within that, around the call or callback itself.
  Word around_call(Function function, Word* args, Word (*record)(Function, Word*));
  Word around_callback(const interpose::Callback& callback,
                       Word (*record)(const interpose::Callback&));
  Word forward(Function function, const Word* args);
  Word run(const interpose::Callback& callback);

  // How many turns, pauses and clock readings all threads have logged. Polls with one of those
  // between them must not be folded together.
  uint64_t entries() const { return entries_.load(std::memory_order_relaxed); }

  int64_t pause(threads::ThreadSlot& slot, threads::SwitchReason reason,
                const threads::Wait& wait) override;
  int64_t read_clock(threads::ThreadSlot& slot, int clock, int64_t nanoseconds) override;

 private:
  using Entry = std::variant<log::event::Turn, log::event::Pause, log::event::ClockReading>;

  bool begins_at(int64_t creation) override;
  void note_pause(const Lock& lock, threads::SwitchReason reason) override;
  void schedule(const Lock& lock) override;
  int timeout_factor(const Lock& /*lock*/) override { return next_runnable() ? 1 : 0; }
  void tick(const Lock& lock) override;

  threads::ThreadSlot* next_runnable() const;
  void preempt_if_due(threads::ThreadSlot& slot, bool is_poll);
  void write(const Entry& entry);

  std::optional<std::vector<Entry>> held_{std::in_place};
  std::set<std::string> names_;  // of threads, which held entries point into
  std::atomic<uint64_t> entries_ = 0;
  uint32_t slots_numbered_ = 0;
  uint64_t turn_began_ = 0;  // in points
  uint64_t ticks_ = 0;
  bool has_warned_ = false;
};

}  // namespace hsarr::recorder
