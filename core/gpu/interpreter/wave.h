// A wave's registers, and the workgroup that it belongs to.
#pragma once

#include <cstring>
#include <memory>
#include <vector>

#include "core/gpu/interpreter/step.h"

namespace hsarr::gpu {

class Core;
class Execution;
class Workgroup;

class Wave {
 public:
  enum class State : uint8_t { running, asleep, at_barrier, at_global_barrier, ended };

  // So that `new Wave` touches none of the vector registers, most of which no kernel uses.
  Wave() {}  // NOLINT(modernize-use-equals-default)

  uint64_t pair(uint32_t first) const {
    uint64_t value = 0;
    std::memcpy(&value, &scalars[first], sizeof value);
    return value;
  }
  void set_pair(uint32_t first, uint64_t value) {
    std::memcpy(&scalars[first], &value, sizeof value);
  }
  uint64_t exec() const { return pair(kExec); }

  // Of a place that is no vector register.
  template <class Bits = uint64_t>
  Bits read(const Place& place) const {
    if (place.kind == Place::Kind::scalar)
      return sizeof(Bits) == 4 ? scalars[place.number] : pair(place.number);
    if (place.kind != Place::Kind::condition) return place.value;
    return place.number == kSccCode ? scc : pair(place.number == kVcczCode ? kVcc : kExec) == 0;
  }

  // Of any place of up to two words. `spare` has room for a scalar's.
  const Lanes* lanes_of(const Place& place, Lanes* spare) const {
    if (place.kind == Place::Kind::vector) return &vectors[place.number];
    if (place.words == 1) broadcast(spare[0], read<uint32_t>(place));
    if (place.words > 1) {
      broadcast(spare[0], read(place));
      broadcast(spare[1], read(place) >> 32);
    }
    return spare;
  }

  // Of a place of one word.
  const Lanes& word_of(const Place& place, Lanes& spare) const {
    if (place.kind == Place::Kind::vector) return vectors[place.number];
    broadcast(spare, read<uint32_t>(place));
    return spare;
  }

  // The fields of MODE.
  bool clamps_nan_to_zero() const { return (mode >> 8 & 1) != 0; }
  bool follows_ieee() const { return (mode >> 9 & 1) != 0; }

  Core* core = nullptr;  // that runs it now
  Workgroup* group = nullptr;
  uint64_t pc = 0;
  int64_t budget = 0;  // in instructions, for this turn
  State state = State::ended;
  bool scc = false;
  bool indexes_registers = false;
  uint32_t mode = 0;
  uint32_t number = 0;      // in its workgroup
  uint64_t generation = 0;  // of the global barrier that it waits at
  // A work-item's words lie as in registers. It has room for them all, and grows as they are used.
  std::vector<Lanes> scratch;
  // Both have room for the widest operand after their last register.
  alignas(64) uint32_t scalars[128 + 16];
  Lanes vectors[2 * kFirstAccumulator + 32];
};

class Workgroup {
 public:
  // Sets its waves up as the hardware does, in the room that an earlier workgroup has left.
  void start(Execution& owner, uint64_t index);

  enum class Turn : uint8_t { finished, busy, asleep };
  // Lets its waves take turns of `quantum` instructions, and takes what they use from `budget`.
  Turn run(Core& core, int64_t quantum, int64_t& budget);

  Execution* execution = nullptr;
  std::array<uint32_t, 3> id{};
  std::vector<char> lds;
  uint32_t first_wave = 0;  // of its next turn

 private:
  void start_wave(Wave& wave, const std::array<uint32_t, 3>& size);

  std::vector<std::unique_ptr<Wave>> waves_;
  uint32_t wave_count_ = 0;
  uint32_t living_ = 0;
  uint32_t at_barrier_ = 0;
};

}  // namespace hsarr::gpu
