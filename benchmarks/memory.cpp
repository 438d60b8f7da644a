// What recording costs a small kernel in a large allocation. It needs 9 GiB of memory.
#include "benchmarks/cost.h"
#include "core/log/record.h"

namespace hsarr::test {
namespace {

constexpr int kRoundTries = 3;

double microseconds_to_hash(size_t size) {
  const std::string bytes(size, '\1');
  double least = 1e9;
  for (int i = 0; i < kRoundTries; ++i) {
    const auto start = std::chrono::steady_clock::now();
    benchmark::DoNotOptimize(log::hash_of(bytes));
    const std::chrono::duration<double, std::micro> spent =
        std::chrono::steady_clock::now() - start;
    least = std::min(least, spent.count());
  }
  return least;
}

// Each figure is a round's time, recorded to live. Where a kernel may write anywhere, it is the
// time added to a round, to that of one hash of the allocation.
void measure(const std::string& kind, const TemporaryFolder& folder, Counters& counters,
             const Words& machine = {}) {
  for (const size_t mebibytes : {4, 400, 4096}) {
    const std::string size = std::to_string(mebibytes);
    const Words program{build_path("benchmarks/programs/small_kernel"), kind, size};
    // Filling pinned memory takes seconds.
    const std::vector<Cost> costs = least_in_turns(
        kind == "device" ? 10 : kRoundTries,
        {[&] { return cost_of(machine + program); },
         [&] { return cost_of(machine + recording_into(folder / "log") + program); }});
    const Cost& live = costs[0];
    const Cost& recorded = costs[1];
    counters[size + "_MiB"] =
        kind == "loose" ? (recorded.printed - live.printed) / microseconds_to_hash(mebibytes << 20)
                        : recorded.printed / live.printed;
    counters[size + "_MiB_live_us"] = live.printed;
    counters[size + "_MiB_adds_mb"] = recorded.peak_mb - live.peak_mb;
  }
}

const Measurement kDevice("small_kernel_on_device", [](const auto& folder, Counters& counters) {
  measure("device", folder, counters);
});
const Measurement kTimed("kernel_of_10_us_on_device", [](const auto& folder, Counters& counters) {
  measure("device", folder, counters, {"env", "KFD_STANDIN_KERNEL_US=10"});
});
const Measurement kPinned("small_kernel_in_pinned", [](const auto& folder, Counters& counters) {
  measure("pinned", folder, counters);
});
const Measurement kLoose("small_loop_in_pinned", [](const auto& folder, Counters& counters) {
  measure("loose", folder, counters);
});
const Measurement kReadOnly("small_loop_reads_pinned", [](const auto& folder, Counters& counters) {
  measure("read-only", folder, counters);
});

}  // namespace
}  // namespace hsarr::test
