#include "core/log/progress.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/log/record.h"

namespace hsarr::log {

uint64_t name_in_progress(const std::string& log_path) {
  return hash_of(std::string_view(log_path).substr(log_path.rfind('/') + 1)).low;
}

std::string early_end_text(uint64_t last_call) {
  return "the log ended early, after call " + std::to_string(last_call) +
         ": the recorded process died, or its log was cut. From there on, the simulator alone has "
         "answered.";
}

std::span<ReplayProgress> map_progress(const char* path) {
  const int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
  if (file < 0) return {};
  const size_t size = lseek(file, 0, SEEK_END);
  void* const memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (memory == MAP_FAILED) return {};
  return {static_cast<ReplayProgress*>(memory), size / sizeof(ReplayProgress)};
}

}  // namespace hsarr::log
