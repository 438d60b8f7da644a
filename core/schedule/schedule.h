// A schedule, and its text.
//
// A run is a sequence of *steps*. Each has some *options*, of which one is chosen, and the default
// is the first. A schedule lists only its *departures* from the default:
//
//   default
//   3:queue#2 packet 0 (dispatch);5:handler#1 of signal#2     only device events are options
//   threads;12:main.1@pthread_mutex_lock                      so are threads, by where they stand
//   threads;seed=7/300                                        random priorities, for 300 steps
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace hsarr::schedule {

constexpr const char* kScheduleVariable = "HSARR_SCHEDULE";

struct Seed {
  uint64_t value = 0;
  // With threads, how many steps a run is expected to have. Without, the most departures.
  uint64_t span = 0;

  bool operator==(const Seed&) const = default;
};

struct Schedule {
  bool has_threads = false;
  std::map<size_t, std::string> departures;  // the option to choose, by step, counted from 1
  std::optional<Seed> seed;                  // in their place

  bool operator==(const Schedule&) const = default;
};

std::string to_text(const Schedule& schedule);

// Throws std::invalid_argument, whose message calls the text `source`.
Schedule parse(std::string_view text, std::string_view source = kScheduleVariable);

// The thread, queue or engine that an option belongs to.
inline std::string_view actor_of(std::string_view option) {
  return option.substr(0, option.find_first_of("@ "));
}

}  // namespace hsarr::schedule
