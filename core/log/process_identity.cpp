#include "core/log/process_identity.h"

#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <charconv>
#include <fstream>

#include "core/log/record.h"

namespace hsarr::log {

namespace {

std::atomic<uint32_t> forks_made = 0;
thread_local uint32_t fork_in_progress = 0;
std::array<uint32_t, 16> fork_path;
size_t fork_depth = 0;

}  // namespace

void start_counting_forks() {
  pthread_atfork([] { fork_in_progress = ++forks_made; }, nullptr,
                 [] {
                   if (fork_depth < fork_path.size()) fork_path[fork_depth++] = fork_in_progress;
                   forks_made = 0;
                 });
}

int32_t rank_of_this_process() {
  // torchrun sets both of its variables, and may itself be one of MPI's or Slurm's processes.
  const char* innermost = std::getenv("LOCAL_RANK") ? "RANK" : "OMPI_COMM_WORLD_RANK";
  for (const char* name : {innermost, "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                           "SLURM_PROCID", "RANK", "LOCAL_RANK"}) {
    const char* text = std::getenv(name);
    int32_t rank = -1;
    if (text) std::from_chars(text, text + std::strlen(text), rank);
    if (rank >= 0) return rank;
  }
  return -1;
}

ProcessIdentity this_process() {
  std::ifstream command_line("/proc/self/cmdline");
  std::string arguments;
  std::string word;
  std::getline(command_line, word, '\0');
  while (std::getline(command_line, word, '\0')) arguments += word + '\0';
  std::string forks;
  for (size_t i = 0; i < fork_depth; ++i) forks += "." + std::to_string(fork_path[i]);
  return {program_invocation_short_name, log::hash_of(arguments).low, rank_of_this_process(),
          forks};
}

}  // namespace hsarr::log
