// What tells one process of a recording from the others, so that each finds its own log again.
#pragma once

#include <cstdint>
#include <string>

namespace hsarr::log {

struct ProcessIdentity {
  std::string program;    // without its folder
  uint64_t command_hash;  // of the arguments, which may be private, after the program
  int32_t rank;           // -1 if it has none
  std::string forks;      // this process's place among the forks since the program was started
};

// Call as the library loads, before the program can fork.
void start_counting_forks();

ProcessIdentity this_process();

// From the variables that MPI launchers, Slurm and torchrun set.
int32_t rank_of_this_process();

}  // namespace hsarr::log
