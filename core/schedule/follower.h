// Makes a run's choices as its plan says, and writes them down.
//
// A seed with threads means PCT (Burckhardt and others, 2010): every actor gets a random priority,
// the highest that can act does, and at a few random steps it drops below all others. A race that
// needs d things in a certain order is then met with a chance that does not shrink with the number
// of possible schedules, only with the length of the run.
#pragma once

#include <random>

#include "core/schedule/run_file.h"

namespace hsarr::schedule {

class Follower {
 public:
  // The file outlives it.
  explicit Follower(RunFile& file);

  // Returns an index. Ends the process at a departure that does not fit, if the plan says so.
  size_t choose(std::span<const Option> options, std::string_view anchor, uint64_t site = 0);

  // The actor waits for others in a loop, so it must not keep them from running.
  void gives_way(std::string_view actor);

  Detail detail() const { return plan_.detail; }

 private:
  size_t as_planned(size_t step, std::span<const Option> options, std::string_view anchor);
  size_t by_priority(size_t step, std::span<const Option> options);
  size_t at_random(size_t count);
  int64_t& priority_of(std::string_view actor);

  RunFile& file_;
  Plan plan_;
  bool has_misfit_ = false;

  std::mt19937_64 random_;
  uint64_t departures_left_ = 0;
  std::map<std::string, int64_t, std::less<>> priorities_;
  std::set<size_t> drops_;
  int64_t lowest_ = 0;
};

}  // namespace hsarr::schedule
