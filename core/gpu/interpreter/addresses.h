// Where on the host each lane of a memory instruction reads or writes. Every access to memory, LDS
// or scratch goes through here, so a kernel can touch nothing else.
#pragma once

#include "core/gpu/interpreter/core.h"

namespace hsarr::gpu {

struct Access {
  uint32_t offset;  // beyond the instruction's address; for LDS, in place of its own offset
  uint32_t size;
  bool writes;
};

struct Targets {
  char* of(int lane) const {
    return reinterpret_cast<char*>(is_one_run ? addresses[0] + 4 * lane : addresses[lane]);
  }

  alignas(64) uint64_t addresses[kLanes];
  // Other lanes are inactive, or beyond their buffer or the LDS. They read zeros and write nothing.
  uint64_t reached;
  // Each lane has one word, right after the lane's before, and only the first address is given.
  // All 64 words exist, and every active lane is reached.
  bool is_one_run;
};

// False if some lane's bytes do not lie together, so that they need smaller accesses. One byte
// never does. Throws a memory fault.
bool locate(Wave& wave, const Step& step, const Access& access, Targets& targets);

// In the LDS, from these offsets on.
bool locate_in_lds(Wave& wave, const Lanes& offsets, const Access& access, Targets& targets);

// Of a scalar instruction, or of a dispatch's start. These throw a memory fault.
char* locate_once(Core& core, uint64_t address, const Access& access);
void read_memory(Core& core, uint64_t address, void* to, size_t size);

}  // namespace hsarr::gpu
