// What a log adds up to. Most records are calls, and each of those costs a few additions.
#pragma once

#include "core/analysis/work/input.h"

namespace hsarr::analysis {

// Work that no signal ever shows to be over would pile up. Beyond this many, the oldest is untimed.
constexpr size_t kMostUntimed = 1 << 20;

// Times are in nanoseconds.
struct Tally {
  std::string name;
  std::string short_name;  // of a kernel
  uint64_t count = 0;
  uint64_t failures = 0;
  uint64_t probes = 0;  // those of the failures that only found something to be absent
  uint64_t timed = 0;   // how many have a time: a call that never returned has none
  uint64_t time = 0;
  uint64_t longest = 0;
  uint64_t estimated = 0;  // how many of the times are not the device's own
  uint64_t bytes = 0;      // that transfers moved, or that records take

  void add_time(uint64_t one) {
    ++timed;
    time += one;
    longest = std::max(longest, one);
  }
  uint64_t mean() const { return timed == 0 ? 0 : time / timed; }
};

struct MemoryUse {
  std::string name;  // a pool's, or `locked`, `mapped` or `code`
  uint64_t allocations = 0;
  uint64_t peak = 0;
  uint64_t at_end = 0;
};

struct SampleUse {
  std::string gpu;
  uint64_t deliveries = 0;
  uint64_t flushed = 0;  // of those
  uint64_t samples = 0;
  uint64_t lost = 0;
};

struct Statistics {
  uint64_t calls = 0;
  uint64_t failures = 0;
  uint64_t probes = 0;
  uint64_t threads = 0;
  uint64_t duration = 0;

  // Each list has its largest first: by time, and the last two by bytes.
  std::vector<Tally> functions;  // a call's time includes that of the calls within it
  std::vector<Tally> callbacks;
  std::vector<Tally> kernels;
  std::vector<Tally> transfers;  // by direction
  std::vector<MemoryUse> memory;
  std::vector<Tally> space;  // before compression

  uint64_t peak_memory = 0;  // of all pools together
  uint64_t file_size = 0;
  std::vector<SampleUse> sampling;
  uint64_t calls_beneath_tools = 0;  // which nothing else here counts
  std::vector<std::string> gaps;
};

Statistics gather_statistics(Input& input);

}  // namespace hsarr::analysis
