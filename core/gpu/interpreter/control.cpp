#include "core/gpu/interpreter/control.h"

#include <fmt/format.h>

#include "core/gpu/interpreter/execution.h"
#include "core/gpu/interpreter/integers.h"

namespace hsarr::gpu {
namespace {

enum HardwareRegister : uint8_t { kMode = 1, kPlace = 4, kApertures = 15, kChiplet = 20 };
// Its bits for rounding, flushing, clamping, IEEE and exceptions.
constexpr uint32_t kKnownModes = 0x1ff3ff;

Execution& execution_of(const Wave& wave) { return *wave.group->execution; }

void set_field_of_m0(Wave& wave, uint32_t mask, uint32_t value) {
  wave.scalars[kM0] = lane::insert_bits(mask, value, wave.scalars[kM0]);
}

uint32_t indexed_scalar(const Wave& wave, const Place& place) {
  const uint64_t number = uint64_t{place.number} + wave.scalars[kM0];
  if (place.kind != Place::Kind::scalar || number >= kZeroCode)
    unsupported("indexes beyond the scalar registers");
  return number;
}

uint32_t hardware_register(const Wave& wave, uint32_t number) {
  switch (number) {
    case kMode:
      return wave.mode;
    case kPlace:  // a slot, a SIMD and a compute unit
      return wave.number / 4 | wave.number % 4 << 4 | wave.group->id[0] % 8 << 8;
    case kApertures:
      return kScratchAperture >> 48 | kLdsAperture >> 48 << 16;
    case kChiplet:
      return 0;
    default:
      unsupported(fmt::format("reads hardware register {}, which is not simulated", number));
  }
}

}  // namespace

uint64_t branch(Wave& /*wave*/, const Step& step) {
  return step.end() + 4 * step.encoding.signed_bits(0, 16);
}

uint64_t jump(Wave& wave, const Step& step) { return wave.read(step.from[0]); }

uint64_t call(Wave& wave, const Step& step) {
  const uint64_t target =
      step.encoding.format == Format::sopk ? branch(wave, step) : jump(wave, step);
  read_pc(wave, step);
  return target;
}

uint64_t end_program(Wave& wave, const Step& step) {
  wave.state = Wave::State::ended;
  return step.end();
}

uint64_t fall_asleep(Wave& wave, const Step& step) {
  wave.state = Wave::State::asleep;
  return step.end();
}

uint64_t wait_at_barrier(Wave& wave, const Step& step) {
  wave.state = Wave::State::at_barrier;
  return step.end();
}

uint64_t wait_at_global_barrier(Wave& wave, const Step& step) {
  if (wave.exec() == 0) return step.end();
  const Lanes& others = wave.vectors[step.encoding.bits(32, 8)];
  wave.generation = execution_of(wave).arrive(others.of[std::countr_zero(wave.exec())]);
  wave.state = Wave::State::at_global_barrier;
  return step.end();
}

void trap(Wave& /*wave*/, const Step& step) {
  constexpr uint32_t kForADebugger = 3;
  const uint32_t number = step.encoding.bits(0, 8);
  if (number != kForADebugger)
    throw Failure{Failure::Kind::trap, "traps, as it does in abort() or a failed assert()"};
}

void send_message(Wave& wave, const Step& step) {
  constexpr uint32_t kInterrupt = 1;
  if (step.encoding.bits(0, 4) != kInterrupt) unsupported("sends a message that is not simulated");
  execution_of(wave).device().interrupt(wave.scalars[kM0]);
}

void read_pc(Wave& wave, const Step& step) { wave.set_pair(step.to.number, step.end()); }

void read_hardware_register(Wave& wave, const Step& step) {
  const Encoding& encoding = step.encoding;
  wave.scalars[step.to.number] = lane::field(hardware_register(wave, encoding.bits(0, 6)),
                                             encoding.bits(6, 5), encoding.bits(11, 5) + 1);
}

void write_hardware_register(Wave& wave, const Step& step) {
  const Encoding& encoding = step.encoding;
  const uint32_t mode =
      lane::insert_bits(low_bits(encoding.bits(11, 5) + 1) << encoding.bits(6, 5),
                        wave.read(step.from[1]) << encoding.bits(6, 5), wave.mode);
  if (encoding.bits(0, 6) != kMode || (mode & ~kKnownModes) != 0)
    unsupported("sets a hardware register or a mode that is not simulated");
  wave.mode = mode;
}

void read_cycles(Wave& wave, const Step& step) {
  wave.set_pair(step.to.number, execution_of(wave).nanoseconds());
}

void read_real_time(Wave& wave, const Step& step) {
  Execution& execution = execution_of(wave);
  const uint64_t tick = execution.processor() == Processor::gfx90a ? 40 : 10;
  wave.set_pair(step.to.number, execution.nanoseconds() / tick);
}

void move_from_indexed(Wave& wave, const Step& step) {
  std::memmove(&wave.scalars[step.to.number], &wave.scalars[indexed_scalar(wave, step.from[0])],
               step.opcode->result.bytes);
}

void move_to_indexed(Wave& wave, const Step& step) {
  const uint64_t value = wave.read(step.from[0]);
  std::memcpy(&wave.scalars[indexed_scalar(wave, step.to)], &value, step.opcode->result.bytes);
}

void start_indexing(Wave& wave, const Step& step) {
  set_index(wave, step);
  set_field_of_m0(wave, 0xf000, step.encoding.bits(8, 4) << 12);
  wave.indexes_registers = true;
}

void stop_indexing(Wave& wave, const Step& /*step*/) { wave.indexes_registers = false; }

void set_index(Wave& wave, const Step& step) {
  set_field_of_m0(wave, 0xff, wave.read(step.from[0]));
}

void set_indexed_operands(Wave& wave, const Step& step) {
  set_field_of_m0(wave, 0xf000, step.encoding.bits(0, 4) << 12);
}

}  // namespace hsarr::gpu
