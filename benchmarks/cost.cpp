#include "benchmarks/cost.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <filesystem>

namespace hsarr::test {
namespace {

double seconds_of(timeval time) { return time.tv_sec + time.tv_usec * 1e-6; }

// A virtual machine's host may take free pages back, and then their first use costs several times
// what is being measured.
void warm_free_memory() {
  cost_in_child([] {
    constexpr size_t kBytes = 512 << 20;
    void* pages = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, kBytes, MADV_HUGEPAGE);
    std::memset(pages, 1, kBytes);
  });
}

}  // namespace

double processor_seconds_in(const rusage& usage) {
  return seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime);
}

Cost cost_in_child(const std::function<void()>& job) {
  const std::unique_ptr<FILE, int (*)(FILE*)> output(std::tmpfile(), std::fclose);
  std::fflush(nullptr);
  const auto start = std::chrono::steady_clock::now();
  const pid_t child = fork();
  if (child == 0) {
    dup2(fileno(output.get()), STDOUT_FILENO);
    [&]() noexcept { job(); }();
    _exit(0);
  }
  int status = -1;
  rusage usage{};
  wait4(child, &status, 0, &usage);
  if (status != 0) throw std::runtime_error("a process failed");
  Cost cost{std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
            processor_seconds_in(usage), usage.ru_maxrss / 1024.0};
  char text[32] = {};
  if (pread(fileno(output.get()), text, sizeof text - 1, 0) > 0) cost.printed = std::atof(text);
  return cost;
}

Cost cost_of(const Words& command) {
  std::vector<char*> argv;
  for (const std::string& word : command) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  try {
    return cost_in_child([&] {
      execvp(argv[0], argv.data());
      _exit(127);
    });
  } catch (const std::runtime_error&) {
    throw std::runtime_error(fmt::format("this failed: {}", fmt::join(command, " ")));
  }
}

Cost least_of(int runs, const Run& run) { return least_in_turns(runs, {run}).front(); }

std::vector<Cost> least_in_turns(int runs, const std::vector<Run>& rivals) {
  std::vector<Cost> least(rivals.size());
  for (int round = 0; round < runs; ++round) {
    for (size_t i = 0; i < rivals.size(); ++i) {
      warm_free_memory();
      const Cost cost = rivals[i]();
      for (double Cost::*figure :
           {&Cost::seconds, &Cost::cpu_seconds, &Cost::peak_mb, &Cost::printed})
        least[i].*figure = round == 0 ? cost.*figure : std::min(least[i].*figure, cost.*figure);
    }
  }
  return least;
}

double bytes_in(const std::string& path) {
  if (!std::filesystem::is_directory(path)) return std::filesystem::file_size(path);
  double bytes = 0;
  for (const auto& entry : std::filesystem::directory_iterator(path))
    bytes += bytes_in(entry.path());
  return bytes;
}

Words workload(const std::string& name, int64_t count) {
  return {build_path("benchmarks/programs/workloads"), name, std::to_string(count)};
}

Words recording_into(const std::string& log, const Words& options) {
  return Words{hsarr(), "record"} + options + Words{"-o", log, "--"};
}

Words recording_raw_into(const std::string& log) {
  const std::string recorder = build_path("lib/hsarr/libhsarr-recorder.so");
  const char* preloaded = std::getenv("LD_PRELOAD");
  return {"env", "HSARR_OUTPUT=" + log, "HSA_TOOLS_LIB=" + recorder,
          "LD_PRELOAD=" + recorder + " " + (preloaded ? preloaded : "")};
}

Words replaying(const std::string& log) { return {hsarr(), "replay", log, "--"}; }

Measurement::Measurement(const char* name, void (*measure)(const TemporaryFolder&, Counters&)) {
  const auto once = [measure](benchmark::State& state) {
    while (state.KeepRunning()) {
      try {
        measure(TemporaryFolder(), state.counters);
      } catch (const std::exception& problem) {
        state.SkipWithError(problem.what());
      }
    }
  };
  benchmark::RegisterBenchmark(name, once)->Iterations(1)->Unit(benchmark::kSecond);
}

}  // namespace hsarr::test
