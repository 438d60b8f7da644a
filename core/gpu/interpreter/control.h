// Instructions that steer a wave, or deal with its own state.
//
// One that gives an address ends its basic block, and the wave goes on there.
#pragma once

#include "core/gpu/interpreter/wave.h"

namespace hsarr::gpu {

uint64_t branch(Wave& wave, const Step& step);
template <uint32_t Condition, bool Value>
uint64_t branch_if(Wave& wave, const Step& step) {
  const bool holds = wave.read({Place::Kind::condition, 1, Condition}) != 0;
  return step.end() + (holds == Value ? 4 * step.encoding.signed_bits(0, 16) : 0);
}
uint64_t jump(Wave& wave, const Step& step);
uint64_t call(Wave& wave, const Step& step);
uint64_t end_program(Wave& wave, const Step& step);
uint64_t fall_asleep(Wave& wave, const Step& step);
uint64_t wait_at_barrier(Wave& wave, const Step& step);
uint64_t wait_at_global_barrier(Wave& wave, const Step& step);

void trap(Wave& wave, const Step& step);
void send_message(Wave& wave, const Step& step);
void read_pc(Wave& wave, const Step& step);
void read_hardware_register(Wave& wave, const Step& step);
void write_hardware_register(Wave& wave, const Step& step);
void read_cycles(Wave& wave, const Step& step);
void read_real_time(Wave& wave, const Step& step);

// M0 moves the source, or the result.
void move_from_indexed(Wave& wave, const Step& step);
void move_to_indexed(Wave& wave, const Step& step);
// M0 then moves the registers of vector instructions.
void start_indexing(Wave& wave, const Step& step);
void stop_indexing(Wave& wave, const Step& step);
void set_index(Wave& wave, const Step& step);
void set_indexed_operands(Wave& wave, const Step& step);

// The result is EXEC as it was, or as it is afterwards.
template <const auto& Function, bool SavesOld = true>
void change_exec(Wave& wave, const Step& step) {
  const uint64_t old = wave.exec();
  const uint64_t changed = Function(wave.read(step.from[0]), old);
  wave.set_pair(step.to.number, SavesOld ? old : changed);
  wave.set_pair(kExec, changed);
  wave.scc = changed != 0;
}

}  // namespace hsarr::gpu
