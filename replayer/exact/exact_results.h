// Gives the program the recorded values of signals, read indices and times.
//
// Every call still runs, through the tools and on the simulator, whose device is instant. So the
// simulator is usually ahead, and a recorded value only holds the program back. When it is behind,
// as when a tool passes completions on from its own thread, the program waits until it has caught
// up: the recorded value promises that the work is done and its memory is written.
#pragma once

#include <chrono>
#include <unordered_map>

#include "replayer/exact/exact_log.h"

namespace hsarr::replayer {

class ExactResults {
 public:
  using Inner = Word (*)(Function, Word*);

  struct Handler {
    Word target = 0;
    Word data = 0;
    Word signal = 0;
    uint64_t registered = 0;
  };

  explicit ExactResults(std::chrono::nanoseconds timeout) : timeout_(timeout) {}

  // Runs a call that matched `recorded`, and returns what the program is to get.
  Word run(const Step& recorded, Word* args, Inner inner);

  // Every function here is for the thread that has the turn.
  void note(const Step& recorded, const Word* args, Word result);

  // The registration that a recorded handler's run is of, once the simulator has got that far.
  std::optional<Handler> handler_for(const log::Record& callback);

 private:
  struct Signal {
    uint64_t written = 0;  // the number of the program's latest call that changed it
    bool is_beyond_the_simulator = false;
  };

  Word run_wait(const Step& recorded, Word* args, Inner inner);
  Word run_group_wait(const Step& recorded, Word* args, Inner inner);
  // `since` is the number of the call after which the recording saw the value.
  void catch_up(Word signal, Word value, uint64_t since);
  void catch_up_queue(Word queue, Word index);

  std::chrono::nanoseconds timeout_;
  std::unordered_map<Word, Signal> signals_;
  std::unordered_map<Word, Word> live_signals_;  // by recorded handle
  std::unordered_map<Word, Handler> handlers_;   // by recorded data
  bool has_warned_of_queue_ = false;
};

}  // namespace hsarr::replayer
