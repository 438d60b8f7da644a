// What recording costs, beside uftrace and LTTng-UST tracing the same calls on the real ROCr.
#include <filesystem>

#include "benchmarks/cost.h"
#include "core/log/reader.h"

namespace hsarr::test {
namespace {

constexpr int kRuns = 10;
constexpr int64_t kCalls = 3'000'000;

// A tracer that writes to `output`, which is removed before each run.
struct Tracer {
  std::string name;
  std::string output;
  Words prefix;

  Cost run(const Words& program) const {
    std::filesystem::remove_all(output);
    return cost_of(prefix + program);
  }
  Cost best(const Words& program) const {
    return least_of(kRuns, [&] { return run(program); });
  }
};

Tracer our_recorder(const TemporaryFolder& folder) {
  return {"hsarr", folder / "log", recording_into(folder / "log")};
}

Tracer uftrace(const TemporaryFolder& folder) {
  return {"uftrace",
          folder / "uftrace",
          {"uftrace", "record", "--force", "--no-event", "-d", folder / "uftrace", "-A",
           "hsa_signal_store_relaxed@arg1,arg2"}};
}

Tracer lttng(const TemporaryFolder& folder) {
  return {"lttng",
          folder / "trace",
          {source_path("benchmarks/programs/under-lttng"), folder.path(),
           build_path("benchmarks/programs/liblttng_shim.so")}};
}

// `added` is the calling thread's time. `whole` is that of all the processes that the tracer waits
// for, start-up and compression included; LTTng's daemons are not among those.
const Measurement kSimpleCall("simple_call", [](const TemporaryFolder& folder, Counters& counters) {
  const Words program = workload("stores", kCalls);
  const std::array tracers{our_recorder(folder), uftrace(folder), lttng(folder)};
  std::vector<Run> runs{[&] { return cost_of(program); }};
  for (const Tracer& tracer : tracers) runs.emplace_back([&] { return tracer.run(program); });
  const std::vector<Cost> costs = least_in_turns(kRuns, runs);
  const Cost& plain = costs.front();
  for (size_t i = 0; i < tracers.size(); ++i) {
    const Tracer& tracer = tracers[i];
    const Cost& cost = costs[i + 1];
    counters[tracer.name + "_added_ns"] = cost.printed - plain.printed;
    counters[tracer.name + "_bytes"] = bytes_in(tracer.output) / kCalls;
    if (tracer.name != "lttng")
      counters[tracer.name + "_whole_ns"] = (cost.cpu_seconds - plain.cpu_seconds) * 1e9 / kCalls;
  }
  counters["added_to_uftrace"] = counters["hsarr_added_ns"] / counters["uftrace_added_ns"];
  counters["added_to_lttng"] = counters["hsarr_added_ns"] / counters["lttng_added_ns"];
  counters["whole_to_uftrace"] = counters["hsarr_whole_ns"] / counters["uftrace_whole_ns"];
});

const Measurement kTwoThreads("two_threads", [](const TemporaryFolder& folder, Counters& counters) {
  const Tracer tracer = our_recorder(folder);
  counters["one_ns"] = tracer.best(workload("one-thread", kCalls)).printed;
  counters["two_ns"] = tracer.best(workload("two-threads", kCalls)).printed;
  counters["ratio"] = counters["two_ns"] / counters["one_ns"];
});

const Measurement kLogSizes("log_sizes", [](const TemporaryFolder& folder, Counters& counters) {
  const Tracer tracer = our_recorder(folder);
  tracer.run(workload("framework-mix", 210));
  log::Reader reader(tracer.output);
  double calls = 0;
  while (const log::Record* record = reader.next()) calls += record->is_call() ? record->repeat : 0;
  counters["mix_calls"] = calls;
  counters["mix_bytes_a_call"] = bytes_in(tracer.output) / calls;

  tracer.run(workload("polls", 10'000'000));
  counters["ten_million_polls_bytes"] = bytes_in(tracer.output);

  const auto raw_bytes = [&](int threads) {
    std::filesystem::remove(tracer.output);
    cost_of(recording_raw_into(tracer.output) + workload("short-threads", threads));
    return bytes_in(tracer.output);
  };
  counters["raw_bytes_a_short_thread"] = (raw_bytes(1001) - raw_bytes(1)) / 1000;
});

const Measurement kReading("reading", [](const TemporaryFolder& folder, Counters& counters) {
  const auto calls_a_second = [](const Tracer& tracer, const Words& reader) {
    tracer.run(workload("stores", kCalls));
    return kCalls / least_of(kRuns, [&] { return cost_of(reader + Words{tracer.output}); }).seconds;
  };
  counters["hsarr_stats"] = calls_a_second(our_recorder(folder), {hsarr(), "stats"});
  counters["uftrace_report"] = calls_a_second(uftrace(folder), {"uftrace", "report", "-d"});
  counters["ratio"] = counters["hsarr_stats"] / counters["uftrace_report"];
});

const Measurement kEmptyKernels("empty_kernels", [](const TemporaryFolder& folder,
                                                    Counters& counters) {
  const Words program{build_path("benchmarks/programs/empty_kernels")};
  const Tracer tracer = our_recorder(folder);
  const std::vector<Cost> costs = least_in_turns(
      kRuns, {[&] { return cost_of(program); }, [&] { return tracer.run(program); }});
  counters["live_s"] = costs[0].seconds;
  counters["recorded_s"] = costs[1].seconds;
  counters["ratio"] = counters["recorded_s"] / counters["live_s"];
  counters["log_bytes"] = bytes_in(tracer.output);
});

}  // namespace
}  // namespace hsarr::test
