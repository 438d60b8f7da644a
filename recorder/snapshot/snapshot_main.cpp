// hsarr-snapshot RUNTIME: writes to standard output a log header that describes the machine, or
// else the reason why it cannot. Only the recorder runs it (snapshot_process.h).
#include <dlfcn.h>
#include <fcntl.h>
#include <hsarr/api/value.h>
#include <unistd.h>

#include <fstream>

#include <csignal>

#include "core/log/header.h"
#include "recorder/snapshot/snapshot.h"
#include "recorder/snapshot/snapshot_process.h"

namespace hsarr::recorder {
namespace {

std::string describe_machine(const char* runtime_path) {
  void* library = dlopen(runtime_path, RTLD_LAZY);
  if (!library) return dlerror();
  interpose::FunctionTable runtime;
  for (const api::Function function : api::served_functions()) {
    runtime[function] = dlsym(library, std::string(api::info(function).name).c_str());
  }
  if (const hsa_status_t status = runtime(api::Function::hsa_init)) {
    return "hsa_init gave " + api::enum_name(api::Type::status, status);
  }
  auto machine = std::make_shared<machine::Machine>(take_snapshot(runtime));
  runtime(api::Function::hsa_shut_down);
  machine->name = "recorded";
  std::getline(std::ifstream("/sys/module/amdgpu/version"), machine->driver_version);
  const std::vector<api::Word> header = log::encode_header({.machine = machine});
  return {reinterpret_cast<const char*>(header.data()), header.size() * sizeof(api::Word)};
}

}  // namespace
}  // namespace hsarr::recorder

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
