// The actions that failed in the recording. The simulator carries actions out, and cannot know that
// a real machine ran out of something; so the nth time that a thread makes the same
// request, it fails in the same way.
#pragma once

#include <atomic>
#include <bitset>
#include <map>
#include <unordered_set>

#include "replayer/answers/call_key.h"

namespace hsarr::replayer {

class Failures {
 public:
  // The log is read twice if it has failures, so that only the requests that ever failed need to be
  // counted.
  void survey(CallKey key, const log::Record& record);
  bool any() const { return !failing_.empty(); }
  void count(CallKey key, const log::Record& record);

  bool ever_failed(Function function) const { return functions_[api::index_of(function)]; }
  bool always_succeeded(CallKey key) const;

  // Counts a live request, and gives its recorded status if that was a failure.
  std::optional<Word> take(CallKey key);

 private:
  struct History {
    uint64_t recorded = 0;
    std::atomic<uint64_t> replayed = 0;
    std::map<uint64_t, Word> statuses;  // by how many times the request was made before
  };

  std::bitset<api::kFunctionCount> functions_;
  std::unordered_set<CallKey> failing_;
  std::unordered_set<CallKey> succeeding_;
  std::map<std::pair<CallKey, std::string>, History> histories_;
};

}  // namespace hsarr::replayer
