// The recorded answers to queries, which a program may ask in any order and number.
//
// A question whose answer changed during the recording gets its answers in the recorded order, on
// each thread, and then the last one again.
#pragma once

#include <atomic>
#include <map>
#include <unordered_map>

#include "replayer/answers/call_key.h"

namespace hsarr::replayer {

struct Reply {
  Word result = 0;
  std::vector<std::pair<size_t, std::string>> outputs;  // by parameter

  bool operator==(const Reply&) const = default;

  // Never writes more than the live call has room for, whatever the log says.
  void write(Function function, const Word* args, const interpose::RuntimeFacts& facts) const;
};

class Answers {
 public:
  // Whether the answer holds a handle, an address or the time, which only the simulator can give.
  static bool is_bound_to_one_run(Function function, const Word* args);

  void add(CallKey key, const log::Record& record);

  // Null if the log has no answer. take() moves on to the calling thread's next answer.
  const Reply* take(CallKey key);
  const Reply* first(CallKey key) const;
  // Null unless the log has just one answer.
  const Reply* only(CallKey key) const;

 private:
  struct Sequence {
    std::vector<std::pair<Reply, uint64_t>>
        runs;  // each with how many answers there are up to its end
    std::atomic<uint64_t> given = 0;

    void add(const Reply& reply);
    const Reply* take();
  };
  struct Question {
    Sequence overall;
    std::map<std::string, Sequence, std::less<>> by_thread;
  };

  std::unordered_map<CallKey, Question> questions_;
};

}  // namespace hsarr::replayer
