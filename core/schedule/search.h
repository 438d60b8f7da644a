// The search for a schedule that fails.
//
// The systematic search goes by levels: the default order, then every schedule with one departure,
// then two. Its first failure is therefore one of the shortest. Most races need only a departure or
// two, which is why a bounded search is still worth having when the whole space is too large. With
// threads, a level begins with one schedule for each *kind* of departure, so that a loop of a
// thousand like steps does not use up the runs. Once a level is larger than the runs that are left,
// every other run is a random one, which can reach deeper.
//
// Runs are judged in the order in which they were started, so the result does not depend on how
// many there are at a time.
#pragma once

#include <memory>

#include "core/schedule/child.h"

namespace hsarr::schedule {

// Begins a run, and gives what waits for its end. Dropping that ends the run.
using Runner = std::function<std::function<Outcome()>(const Plan&)>;
Runner in_children(Run run, std::chrono::seconds limit);

enum class Strategy : uint8_t { both, systematic, random };

struct Bounds {
  bool has_threads = false;
  Strategy strategy = Strategy::both;
  size_t runs = 1000;
  size_t departures = SIZE_MAX;
  size_t preemptions = 2;
  uint64_t first_seed = 1;
  size_t jobs = 1;
};

struct Failure {
  size_t run = 0;  // which found it, counted from 1
  Schedule schedule;
  Outcome outcome;
  bool repeats = true;  // it failed again under that schedule
};

struct Findings {
  bool is_exhaustive() const {
    return !failure && skipped.empty() && !hit_limit && unordered.empty() && random_runs == 0;
  }

  size_t runs = 0;
  size_t random_runs = 0;       // among them, with the seeds from the first on
  size_t whole_levels = 0;      // it tried all within bounds that have fewer departures than this
  size_t steps = 0;             // of the default order
  bool was_followed = true;     // false if the first run never reached a chooser
  bool hit_limit = false;       // any of the bounds
  bool ran_out = false;         // of runs
  bool hit_departures = false;  // that bound
  std::set<std::string> unordered;
  std::optional<Schedule> unrepeatable;  // the first that could not be followed
  std::optional<Failure> failure;
  std::string skipped;  // the output of a run that skipped itself, which ends the search
};

// `on_run` is told of each run that passes, and returns false to end the search.
Findings search(const Bounds& bounds, const Runner& runner,
                const std::function<bool(const Findings&, const Outcome&)>& on_run = {});

// Drops departures for as long as the run still fails, and then runs it once more, just as a user
// will, and with the places of its steps.
void shorten(Failure& failure, const Runner& runner);

// "Schedule 7 fails. ...", its steps and its output.
std::string explain(const Failure& failure);

// What a search that found nothing has tried, and what it has not.
std::string coverage(const Findings& findings, const Bounds& bounds);

// As 3 or 1-500. Throws std::invalid_argument.
void use_seeds(Bounds& bounds, std::string_view range, std::string_view source);

}  // namespace hsarr::schedule
