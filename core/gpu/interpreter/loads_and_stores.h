// Instructions that read and write memory, LDS and scratch. An opcode's types say how much.
#pragma once

#include "core/gpu/interpreter/wave.h"

namespace hsarr::gpu {

void load(Wave& wave, const Step& step);
void store(Wave& wave, const Step& step);
// These have their data in one half of a register. With ECC, a load clears the other.
void load_low_half(Wave& wave, const Step& step);
void load_high_half(Wave& wave, const Step& step);
void store_high_half(Wave& wave, const Step& step);
// From memory to each lane's word after M0.
void load_to_lds(Wave& wave, const Step& step);
void fence(Wave& wave, const Step& step);

// Reads, writes or exchanges two places in the LDS, whose offsets count `spread` elements.
void transfer_two(Wave& wave, const Step& step, uint32_t spread);
template <uint32_t Spread>
void two_places(Wave& wave, const Step& step) {
  transfer_two(wave, step, Spread);
}
// Each lane's word after M0.
void transfer_by_lane(Wave& wave, const Step& step);
// A counter in the LDS moves by the number of active lanes.
void count_lanes_up(Wave& wave, const Step& step);
void count_lanes_down(Wave& wave, const Step& step);

void load_scalars(Wave& wave, const Step& step);
void store_scalars(Wave& wave, const Step& step);

// From the bits of the old value and of the data.
using AtomicFunction = uint64_t (*)(uint64_t old, uint64_t a, uint64_t b);
void run_atomic(Wave& wave, const Step& step, AtomicFunction function);

}  // namespace hsarr::gpu
