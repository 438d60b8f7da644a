#include <algorithm>

#include "core/gpu/interpreter/execution.h"

namespace hsarr::gpu {
namespace {

constexpr uint32_t kLdsGranule = 512;

}  // namespace

// Hardware leaves registers and LDS as they were. Here they are cleared, so that a kernel which
// reads them too early gives the same in every run.
void Workgroup::start_wave(Wave& wave, const std::array<uint32_t, 3>& size) {
  const WaveSetup& setup = execution->setup();
  wave.group = this;
  wave.pc = execution->entry();
  wave.state = Wave::State::running;
  wave.mode = setup.mode;
  wave.scc = wave.indexes_registers = false;
  wave.scratch.clear();
  wave.scratch.reserve(execution->scratch_bytes() / 4);
  static constexpr Lanes kZeros{};
  copy_lanes(wave.scalars, &kZeros);
  copy_lanes(wave.scalars + kLanes, &kZeros);
  std::memset(&wave.vectors[1], 0, (setup.vectors - 1) * sizeof(Lanes));
  if (setup.accumulators != 0)
    std::memset(&wave.vectors[kFirstAccumulator], 0, setup.accumulators * sizeof(Lanes));

  uint32_t* next = std::ranges::copy(setup.user_registers, wave.scalars).out;
  for (size_t i = 0; i < id.size(); ++i) {
    if ((setup.resources >> (7 + i) & 1) != 0) *next++ = id[i];
  }
  if ((setup.resources >> 10 & 1) != 0) *next = uint32_t{wave.number == 0} << 31 | wave_count_;

  const uint32_t first = wave.number * kLanes;
  wave.set_pair(kExec, low_bits(size[0] * size[1] * size[2] - first));
  uint32_t* const items = wave.vectors[0].of;
  if (size[1] * size[2] == 1) {
    for (uint32_t i = 0; i < kLanes; ++i) items[i] = first + i;
    return;
  }
  const uint32_t wanted = low_bits(10 * ((setup.resources >> 11 & 3) + 1));
  uint32_t x = first % size[0];
  uint32_t y = first / size[0] % size[1];
  uint32_t z = first / size[0] / size[1];
  for (uint32_t i = 0; i < kLanes; ++i) {
    items[i] = (x | y << 10 | z << 20) & wanted;
    if (++x < size[0]) continue;
    x = 0;
    y = y + 1 < size[1] ? y + 1 : 0;
    z += y == 0 ? 1 : 0;
  }
}

void Workgroup::start(Execution& owner, uint64_t index) {
  execution = &owner;
  const DispatchPacket& packet = owner.launch().packet;
  std::array<uint32_t, 3> size{};
  for (size_t i = 0; i < id.size(); ++i) {
    id[i] = index % owner.group_counts()[i];
    index /= owner.group_counts()[i];
    size[i] = std::min<uint32_t>(packet.workgroup_size[i],
                                 packet.grid_size[i] - id[i] * packet.workgroup_size[i]);
  }
  lds.assign((packet.lds_bytes + kLdsGranule - 1) / kLdsGranule * kLdsGranule, 0);
  living_ = wave_count_ = (size[0] * size[1] * size[2] + kLanes - 1) / kLanes;
  at_barrier_ = first_wave = 0;
  for (uint32_t i = 0; i < wave_count_; ++i) {
    if (i == waves_.size()) waves_.push_back(std::make_unique<Wave>());
    waves_[i]->number = i;
    start_wave(*waves_[i], size);
  }
}

Workgroup::Turn Workgroup::run(Core& core, int64_t quantum, int64_t& budget) {
  using State = Wave::State;
  uint32_t next = first_wave % wave_count_;
  for (uint32_t idle = 0; idle < wave_count_; next = next + 1 < wave_count_ ? next + 1 : 0) {
    if (budget <= 0) {
      first_wave = next;
      return Turn::busy;
    }
    Wave& wave = *waves_[next];
    if (wave.state == State::asleep ||
        (wave.state == State::at_global_barrier && wave.generation != execution->generation())) {
      wave.state = State::running;
    }
    ++idle;
    if (wave.state != State::running) continue;
    wave.budget = quantum;
    core.run(wave);
    budget -= quantum - wave.budget;
    if (wave.state != State::asleep) idle = 0;
    if (wave.state == State::ended && --living_ == 0) return Turn::finished;
    if (wave.state == State::at_barrier) ++at_barrier_;
    if (at_barrier_ < living_) continue;
    at_barrier_ = 0;
    for (uint32_t i = 0; i < wave_count_; ++i) {
      if (waves_[i]->state == State::at_barrier) waves_[i]->state = State::running;
    }
  }
  return Turn::asleep;
}

}  // namespace hsarr::gpu
