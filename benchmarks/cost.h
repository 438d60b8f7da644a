// What a whole process costs, with the children that it waited for.
#pragma once

#include <benchmark/benchmark.h>
#include <sys/resource.h>

#include <functional>

#include "tests/support/process.h"

namespace hsarr::test {

struct Cost {
  double seconds;
  double cpu_seconds;
  double peak_mb;
  double printed;  // the number with which its output began, or 0
};

double processor_seconds_in(const rusage& usage);

// These throw if the process fails.
Cost cost_of(const Words& command);
Cost cost_in_child(const std::function<void()>& job);

using Run = std::function<Cost()>;
// The least of each figure over some runs, since whatever else the machine does only adds.
Cost least_of(int runs, const Run& run);
// The same for each of several, which take turns, so that a busy spell falls on all alike.
std::vector<Cost> least_in_turns(int runs, const std::vector<Run>& rivals);

// Of a file, or of everything in a folder.
double bytes_in(const std::string& path);

// A scenario of programs/workloads.cpp.
Words workload(const std::string& name, int64_t count);
// What to put before a command.
Words recording_into(const std::string& log, const Words& options = {});
Words recording_raw_into(const std::string& log);  // with no launcher
Words replaying(const std::string& log);

using Counters = benchmark::UserCounters;
// Registers a benchmark that runs once and reports counters. An exception skips it, with its text.
struct Measurement {
  Measurement(const char* name, void (*measure)(const TemporaryFolder& folder, Counters& counters));
};

}  // namespace hsarr::test
