// Instructions that move data between lanes.
#include "core/gpu/interpreter/integers.h"
#include "core/gpu/interpreter/vector.h"

namespace hsarr::gpu {
namespace {

constexpr int kRow = 16;
constexpr int kNoLane = -1;
constexpr int kBadControl = -2;

// A lane outside the wave is none, too.
int dpp_source(int control, int lane) {
  const int row = lane / kRow * kRow;
  const int in_row = lane % kRow;
  const int count = control % kRow;
  if (control < 0x100) return lane / 4 * 4 + (control >> lane % 4 * 2 & 3);
  if (control / kRow == 0x10 && count != 0) return in_row + count < kRow ? lane + count : kNoLane;
  if (control / kRow == 0x11 && count != 0) return in_row >= count ? lane - count : kNoLane;
  if (control / kRow == 0x12 && count != 0) return row + (in_row + kRow - count) % kRow;
  if (control / kRow == 0x15) return row + count;
  switch (control) {
    case 0x130:
      return lane + 1;
    case 0x134:
      return (lane + 1) % kLanes;
    case 0x138:
      return lane - 1;
    case 0x13c:
      return (lane + kLanes - 1) % kLanes;
    case 0x140:
      return lane ^ 15;
    case 0x141:
      return lane ^ 7;
    case 0x142:
      return row - 1;
    case 0x143:
      return lane >= 32 ? 31 : kNoLane;
    default:
      return kBadControl;
  }
}

uint32_t swizzle_source(uint32_t pattern, uint32_t lane) {
  constexpr uint32_t kByQuads = 0x8000;
  constexpr uint32_t kRotation = 0xc000;
  constexpr uint32_t kReversal = 0xe000;
  const uint32_t mask = pattern & 31;
  const uint32_t second = pattern >> 5 & 31;
  if (pattern < kByQuads) return ((lane & mask) | second) ^ pattern >> 10;
  if (pattern < kRotation) return lane / 4 * 4 + (pattern >> lane % 4 * 2 & 3);
  if (pattern >= kReversal)
    return lane::reverse_bits(lane) >> 27 >> std::popcount(mask) | (lane & mask);
  return lane::insert_bits(mask, lane, (pattern >> 10 & 1) != 0 ? lane - second : lane + second);
}

// An inactive lane gives 0.
template <class Choose>
void gather_lanes(Wave& wave, const Step& step, const Lanes& from, const Choose& source_of) {
  const uint64_t active = wave.exec();
  Lanes result;
  for (uint32_t i = 0; i < kLanes; ++i) {
    const uint32_t source = source_of(i) % kLanes;
    result.of[i] = (active >> source & 1) != 0 ? from.of[source] : 0;
  }
  commit(&wave.vectors[step.to.number], &result, 1, active);
}

const Lanes& address_register(const Wave& wave, const Step& step) {
  return wave.vectors[step.encoding.bits(32, 8)];
}

void read_lane_at(Wave& wave, const Step& step, uint32_t lane) {
  Lanes spare;
  wave.scalars[step.to.number] = wave.word_of(step.from[0], spare).of[lane % kLanes];
}

}  // namespace

bool is_dpp_control(uint32_t control) { return dpp_source(control, 0) != kBadControl; }

[[gnu::noinline]] uint64_t permute_by_dpp(const Encoding& encoding, const Lanes* from, int words,
                                          uint64_t active, Lanes* to) {
  const int control = encoding.bits(40, 9);
  const bool gives_zeros = encoding.bit(51);
  uint64_t written = 0;
  for (int i = 0; i < kLanes; ++i) {
    const int source = dpp_source(control, i);
    const bool is_there = source >= 0 && source < kLanes && (active >> source & 1) != 0;
    for (int word = 0; word < words; ++word) to[word].of[i] = is_there ? from[word].of[source] : 0;
    const bool is_enabled = encoding.bit(60 + i / kRow) && encoding.bit(56 + i % kRow / 4);
    if (is_enabled && (is_there || gives_zeros)) written |= uint64_t{1} << i;
  }
  return active & written;
}

void read_lane(Wave& wave, const Step& step) { read_lane_at(wave, step, wave.read(step.from[1])); }

void read_first_lane(Wave& wave, const Step& step) {
  read_lane_at(wave, step, std::countr_zero(wave.exec()));
}

void write_lane(Wave& wave, const Step& step) {
  wave.vectors[step.to.number].of[wave.read(step.from[1]) % kLanes] = wave.read(step.from[0]);
}

void swap_registers(Wave& wave, const Step& step) {
  if (step.from[0].kind != Place::Kind::vector) return;
  for_each_lane(wave.exec(), [&](int i) {
    std::swap(wave.vectors[step.to.number].of[i], wave.vectors[step.from[0].number].of[i]);
  });
}

void swizzle_lanes(Wave& wave, const Step& step) {
  gather_lanes(wave, step, address_register(wave, step), [&](uint32_t i) {
    return (i & 32) | swizzle_source(step.encoding.bits(0, 16), i % 32) % 32;
  });
}

void pull_from_lanes(Wave& wave, const Step& step) {
  const Lanes& addresses = address_register(wave, step);
  const uint32_t offset = step.encoding.bits(0, 16);
  gather_lanes(wave, step, wave.vectors[step.from[0].number],
               [&](uint32_t i) { return (addresses.of[i] + offset) / 4; });
}

void push_to_lanes(Wave& wave, const Step& step) {
  Lanes result{};
  for_each_lane(wave.exec(), [&](int i) {
    const uint32_t address = address_register(wave, step).of[i] + step.encoding.bits(0, 16);
    result.of[address / 4 % kLanes] = wave.vectors[step.from[0].number].of[i];
  });
  commit(&wave.vectors[step.to.number], &result, 1, wave.exec());
}

}  // namespace hsarr::gpu
