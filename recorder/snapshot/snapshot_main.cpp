// hsarr-snapshot RUNTIME: writes to standard output a log header that describes the machine, or
// else the reason why it cannot. Only the recorder runs it (snapshot_process.h).
#include <dlfcn.h>
#include <fcntl.h>
#include <hsarr/api/value.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "core/log/header.h"
#include "recorder/snapshot/snapshot.h"
#include "recorder/snapshot/snapshot_process.h"

namespace hsarr::recorder {
namespace {

// As ROCr loads, it spins for 10 ms to measure the processor's counter against the clock. That is
// half of what the recorded program waits here, and serves only timeouts, of which a snapshot has
// none. So the clock runs fast meanwhile.
constexpr int kHurry = 50;
bool is_hurrying = false;

std::string describe_machine(const char* runtime_path) {
  is_hurrying = true;
  void* library = dlopen(runtime_path, RTLD_LAZY);
  is_hurrying = false;
  if (!library) return dlerror();
  interpose::FunctionTable runtime;
  for (const api::Function function : api::served_functions()) {
    runtime[function] = dlsym(library, std::string(api::info(function).name).c_str());
  }
  if (const hsa_status_t status = runtime(api::Function::hsa_init)) {
    return "hsa_init gave " + api::enum_name(api::Type::status, status);
  }
  // The runtime stays open, since the process is about to end.
  auto machine = std::make_shared<machine::Machine>(take_snapshot(runtime));
  machine->name = "recorded";
  std::getline(std::ifstream("/sys/module/amdgpu/version"), machine->driver_version);
  const std::vector<api::Word> header = log::encode_header({.machine = machine});
  return {reinterpret_cast<const char*>(header.data()), header.size() * sizeof(api::Word)};
}

}  // namespace
}  // namespace hsarr::recorder

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default")]] int clock_gettime(clockid_t clock,
                                                            timespec* time) noexcept {
  using hsarr::recorder::kHurry;
  constexpr long kSecond = 1'000'000'000;
  const long status = syscall(SYS_clock_gettime, clock, time);
  if (status == 0 && hsarr::recorder::is_hurrying && clock != CLOCK_REALTIME) {
    const long nanoseconds = time->tv_nsec * kHurry;
    *time = {time->tv_sec * kHurry + nanoseconds / kSecond, nanoseconds % kSecond};
  }
  return static_cast<int>(status);
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  // The recorded program waits for this with its signals blocked, and a driver can hang.
  std::signal(SIGALRM, SIG_DFL);
  alarm(hsarr::recorder::kSnapshotSeconds);
  // Whatever the runtime or a preloaded tool prints must reach neither the result nor the user.
  const int result = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  const int nowhere = open("/dev/null", O_WRONLY);
  dup2(nowhere, STDOUT_FILENO);
  dup2(nowhere, STDERR_FILENO);
  const std::string bytes = hsarr::recorder::describe_machine(argv[1]);
  const bool is_written = write(result, bytes.data(), bytes.size()) == std::ssize(bytes);
  _exit(is_written ? 0 : 1);  // before a preloaded tool's exit handlers write their reports
}
