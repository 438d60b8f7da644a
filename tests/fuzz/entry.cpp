// hsarr_fuzz --target=NAME [--cpu-seconds=N] [libFuzzer's options and folders]
//
// libFuzzer passes over options with two dashes. Its own limits are in wall time, which says little
// on a busy machine, so the length of a run and the timeout for one input are in CPU time.
#include <fmt/format.h>

#include <csignal>
#include <ctime>
#include <map>
#include <span>
#include <string>

#include "tests/fuzz/targets.h"

namespace hsarr::fuzz {
namespace {

// The sanitizers make a parser about ten times slower.
constexpr clock_t kLongestInput = 10 * CLOCKS_PER_SEC;

void (*chosen_target)(std::string_view) = nullptr;

// libFuzzer takes SIGUSR1 as a request to print its totals and end.
void stop_after(time_t cpu_seconds) {
  sigevent event{.sigev_signo = SIGUSR1, .sigev_notify = SIGEV_SIGNAL};
  const itimerspec once{.it_value = {cpu_seconds}};
  timer_t timer = nullptr;
  expect(timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer) == 0 &&
             timer_settime(timer, 0, &once, nullptr) == 0,
         "there is a CPU timer");
}

}  // namespace

void expect(bool holds, const char* promise) {
  if (holds) return;
  fmt::print(stderr, "broken promise: {}\n", promise);
  std::abort();
}

// NOLINTNEXTLINE(readability-identifier-naming,readability-non-const-parameter)
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const std::map<std::string_view, void (*)(std::string_view)> targets{
      {"code-object", code_object},    {"kernel", kernel_code},
      {"faults", faults_and_schedule}, {"log", log_file},
      {"machine", machine_file},       {"rocminfo", rocminfo_text}};
  for (const std::string_view option : std::span(*argv, *argc)) {
    const std::string_view value = option.substr(option.find('=') + 1);
    if (option.starts_with("--cpu-seconds=")) stop_after(std::stol(std::string(value)));
    if (option.starts_with("--target=") && targets.contains(value)) {
      chosen_target = targets.at(value);
    }
  }
  if (chosen_target) return 0;
  fmt::print(stderr, "give --target= one of code-object, faults, log, machine and rocminfo\n");
  std::exit(2);
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const clock_t start = std::clock();
  chosen_target({reinterpret_cast<const char*>(data), size});
  expect(std::clock() - start < kLongestInput, "an input is read or refused quickly");
  return 0;
}

}  // namespace hsarr::fuzz
