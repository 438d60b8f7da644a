// The program's records of an exact log, one at a time, and how a live call compares with them.
//
// Objects are compared by name. The recorded and the live calls pass through the same naming, with
// tools' calls left out of both, so the two agree for as long as the calls do.
#pragma once

#include <map>

#include "core/analysis/work/names.h"
#include "core/interpose/arguments.h"
#include "core/log/reader.h"

namespace hsarr::replayer {

using api::Function;
using api::Word;

// A record that owns its words.
class Step {
 public:
  Step() = default;
  explicit Step(const log::Record& record) { *this = record; }
  Step& operator=(const log::Record& record);
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;

  const log::Record& operator*() const { return record_; }
  const log::Record* operator->() const { return &record_; }

  void add(log::Piece piece, std::string_view bytes);
  void finish(Word result);

 private:
  log::Record record_;
  std::vector<Word> args_;
  std::vector<Word> pieces_;
};

class ExactLog {
 public:
  // Throws log::Error.
  explicit ExactLog(const std::string& path);

  bool ends_early() const { return !reader_.header().exited || !reader_.problems().empty(); }

  // A turn, pause or clock event, or a call or callback of the program's. Null at the end.
  const log::Record* next() const { return next_; }
  template <class Event>
  std::optional<Event> next_as() const {
    return next_ ? next_->as<Event>() : std::nullopt;
  }
  void advance();
  // What was logged before this time needs no more of the program's own code to run.
  uint64_t reached_time() const;
  // How long the recording took from the record before to the next one, in nanoseconds.
  uint64_t gap() const;
  // The number of the call that is due.
  uint64_t call_number() const;

  void runtime_opened(interpose::RuntimeFacts& facts);

  // If the next record is a callback that is given a symbol: the live symbol of that name, or 0.
  Word recorded_symbol(Word executable, Word listed) const;

  // How a live call or callback differs from the next record; empty if it does not.
  std::string difference(Function function, const Word* args);
  // After a call that matched has run, so that what it made gets a name.
  void returned(const Step& recorded, const Word* args, Word result);

  // The live call last given to difference().
  std::string describe_live() const;
  std::string describe(const log::Record& record) const;
  // The records around the next one. This reads on, so the replay cannot continue.
  std::string describe_surroundings();

 private:
  // A thread's time outside calls.
  struct Outside {
    uint64_t since = 0;
    uint64_t first_event = UINT64_MAX;  // after its latest step
  };

  void read();
  void note_time_of(const log::Record& record, bool is_step);

  log::Reader reader_;
  std::map<uint32_t, Outside> outside_;
  uint64_t next_copy_ = UINT64_MAX;  // before the next step
  const log::Record* next_ = nullptr;
  log::Record poll_;  // the next of the calls that a folded record stands for
  uint64_t previous_start_ = 0;
  uint64_t calls_ = 0;
  std::array<Step, 6> latest_;
  size_t steps_ = 0;
  std::map<Word, std::string> thread_names_;
  std::string latest_object_;

  const std::vector<log::Entry> own_entries_ = log::own_entries();
  interpose::RuntimeFacts* facts_ = nullptr;
  analysis::Names recorded_names_;
  analysis::Names live_names_;
  Step live_;
};

}  // namespace hsarr::replayer
