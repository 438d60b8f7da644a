#include "core/gpu/interpreter/loads_and_stores.h"

#include <atomic>
#include <tuple>

#include "core/gpu/interpreter/addresses.h"
#include "core/gpu/interpreter/execution.h"
#include "core/gpu/interpreter/vector.h"

namespace hsarr::gpu {
namespace {

// A wave that looks at memory past its caches may be waiting for another, so its turn ends sooner.
constexpr int64_t kCostOfALook = 64;

// A lane's bytes move in one access, since kernels rely on that for a flag beside its value.
using FourWords [[gnu::vector_size(16)]] = uint32_t;
template <int Size>
struct [[gnu::packed, gnu::may_alias]] Piece {
  using Bits = std::tuple_element_t<std::countr_zero(unsigned{Size}),
                                    std::tuple<uint8_t, uint16_t, uint32_t, uint64_t, FourWords>>;
  volatile Bits bits;
};

template <int Size>
void gather(const Targets& targets, Lanes* __restrict to) {
  for_each_lane(targets.reached, [&](int i) {
    const typename Piece<Size>::Bits bits = reinterpret_cast<Piece<Size>*>(targets.of(i))->bits;
    uint32_t words[(Size + 3) / 4] = {};
    std::memcpy(words, &bits, Size);
    for (size_t word = 0; word < std::size(words); ++word) to[word].of[i] = words[word];
  });
}

template <int Size>
void scatter(const Targets& targets, const Lanes* __restrict from) {
  for_each_lane(targets.reached, [&](int i) {
    uint32_t words[(Size + 3) / 4];
    for (size_t word = 0; word < std::size(words); ++word) words[word] = from[word].of[i];
    typename Piece<Size>::Bits bits;
    std::memcpy(&bits, words, Size);
    reinterpret_cast<Piece<Size>*>(targets.of(i))->bits = bits;
  });
}

[[gnu::noinline]] void move_each(const Access& access, const Targets& targets, Lanes* data) {
  constexpr std::array kGathers{gather<1>, gather<2>, gather<4>, gather<8>, gather<16>};
  constexpr std::array kScatters{scatter<1>, scatter<2>, scatter<4>, scatter<8>, scatter<16>};
  const int order = std::countr_zero(access.size);
  if (access.writes) return kScatters[order](targets, data);
  if (targets.reached != kAllLanes) std::memset(data, 0, (access.size + 3) / 4 * sizeof *data);
  kGathers[order](targets, data);
}

template <class Locate>
void transfer_pieces(const Access& access, Lanes* data, const Locate& find);

// Between registers and memory: whole if it can, or else by words, or else by bytes. A load leaves
// zeros above its bytes.
template <class Locate>
void transfer(const Access& access, Lanes* data, const Locate& find) {
  Targets targets;
  if (access.size == 12 || !find(access, targets)) return transfer_pieces(access, data, find);
  if (!targets.is_one_run) return move_each(access, targets, data);
  if (access.writes && targets.reached != kAllLanes) return scatter<4>(targets, data);
  access.writes ? copy_lanes(targets.of(0), data) : copy_lanes(data, targets.of(0));
}

template <class Locate>
[[gnu::noinline]] void transfer_pieces(const Access& access, Lanes* data, const Locate& find) {
  const uint32_t size = access.size > 4 ? 4 : 1;
  if (size == 1 && !access.writes) *data = {};
  for (uint32_t at = 0; at < access.size; at += size) {
    const Access piece{access.offset + at, size, access.writes};
    if (size == 4) {
      transfer(piece, &data[at / 4], find);
      continue;
    }
    Lanes bytes;
    take_part(bytes, *data, static_cast<Part>(at), false);
    transfer(piece, &bytes, find);
    for (int i = 0; i < kLanes && !access.writes; ++i) data->of[i] |= bytes.of[i] << 8 * at;
  }
}

void transfer_as_told(Wave& wave, const Step& step, const Access& access, Lanes* data) {
  transfer(access, data, [&](const Access& piece, Targets& targets) {
    return locate(wave, step, piece, targets);
  });
}

void transfer_at(Wave& wave, const Step& step, const Access& access, Lanes* data) {
  wave.core->call<transfer_as_told>(wave, step, access, data);
}

// Each lane's word after M0.
void transfer_in_order(Wave& wave, const Access& access, Lanes* data) {
  Lanes offsets;
  for (uint32_t i = 0; i < kLanes; ++i) offsets.of[i] = (wave.scalars[kM0] & 0xffff) + 4 * i;
  transfer(access, data, [&](const Access& piece, Targets& targets) {
    return locate_in_lds(wave, offsets, piece, targets);
  });
}

uint32_t own_offset(const Step& step) {
  return step.encoding.format == Format::ds ? step.encoding.bits(0, 16) : 0;
}

// The bit that asks for an atomic's old value, and takes a load past the nearest cache.
bool is_coherent(const Step& step) {
  const Encoding& encoding = step.encoding;
  return encoding.format != Format::ds && encoding.bit(encoding.form == Form::buffer ? 14 : 16);
}

void load_into(Wave& wave, const Step& step, Lanes* result) {
  const OperandType type = step.opcode->result;
  transfer_at(wave, step, {own_offset(step), type.bytes, false}, result);
  if (type.number == Number::integer && type.bytes < 4)
    take_part(*result, *result, type.bytes == 1 ? Part::byte_0 : Part::low_half, true);
  if (is_coherent(step)) wave.budget -= kCostOfALook;
}

void write_result(Wave& wave, const Step& step, const Lanes* result) {
  wave.core->call<commit>(&wave.vectors[step.to.number], result, step.to.words, wave.exec());
}

void load_half(Wave& wave, const Step& step, Part part) {
  Lanes result;
  load_into(wave, step, &result);
  write_part(result, result, part, Rest::zeros);
  write_result(wave, step, &result);
}

template <class Bits>
Bits update_as(char* target, AtomicFunction function, uint64_t a, uint64_t b) {
  const std::atomic_ref value(*reinterpret_cast<Bits*>(target));
  Bits old = value.load();
  while (!value.compare_exchange_weak(old, function(old, a, b))) {
  }
  return old;
}

[[noreturn]] void misaligned() {
  throw Failure{Failure::Kind::memory_fault, "makes an atomic access that is not aligned"};
}

uint64_t update(char* target, uint32_t size, AtomicFunction function, uint64_t a, uint64_t b) {
  if (reinterpret_cast<uint64_t>(target) % size != 0) misaligned();
  return size == 4 ? update_as<uint32_t>(target, function, a, b)
                   : update_as<uint64_t>(target, function, a, b);
}

void count_lanes(Wave& wave, const Step& step, int32_t sign) {
  std::vector<char>& lds = wave.group->lds;
  const size_t offset = (wave.scalars[kM0] & 0xffff) + own_offset(step);
  uint32_t old = 0;
  if (offset + sizeof old <= lds.size()) {
    std::memcpy(&old, &lds[offset], sizeof old);
    const uint32_t changed = old + sign * std::popcount(wave.exec());
    std::memcpy(&lds[offset], &changed, sizeof changed);
  }
  Lanes result;
  broadcast(result, old);
  write_result(wave, step, &result);
}

// An address, and how many bytes its buffer has from there.
std::pair<uint64_t, uint64_t> scalar_address(const Wave& wave, const Step& step) {
  const Encoding& encoding = step.encoding;
  const uint32_t base = 2 * encoding.bits(0, 6);
  uint64_t offset = encoding.bit(17) ? encoding.signed_bits(32, 21) : 0;
  if (encoding.bit(14) || !encoding.bit(17))
    offset += wave.scalars[encoding.bits(encoding.bit(14) ? 57 : 32, 7)];
  const bool is_in_buffer = step.opcode->name[2] == 'b';  // s_buffer_...
  if (!is_in_buffer) return {(wave.pair(base) + offset) / 4 * 4, UINT64_MAX};
  const uint64_t stride = std::max<uint64_t>(1, wave.pair(base) >> 48 & low_bits(14));
  const uint64_t size = stride * wave.scalars[base + 2];
  return {((wave.pair(base) & low_bits(48)) + offset) / 4 * 4, size - std::min(size, offset)};
}

void run_scalar_atomic(Wave& wave, const Step& step, AtomicFunction function) {
  const auto [address, room] = scalar_address(wave, step);
  const uint32_t size = step.opcode->result.bytes;
  const uint64_t old = room < size
                           ? 0
                           : update(locate_once(*wave.core, address, {0, size, true}), size,
                                    function, wave.read(step.from[0]), wave.read(step.from[1]));
  if (is_coherent(step)) std::memcpy(&wave.scalars[step.to.number], &old, size);
}

}  // namespace

void load(Wave& wave, const Step& step) {
  const Encoding& encoding = step.encoding;
  const bool is_to_lds = encoding.form == Form::buffer
                             ? encoding.bit(16)
                             : encoding.format == Format::memory && encoding.bit(13) &&
                                   wave.group->execution->processor() == Processor::gfx90a;
  if (is_to_lds) return load_to_lds(wave, step);
  Lanes result[4];
  load_into(wave, step, result);
  write_result(wave, step, result);
}

void store(Wave& wave, const Step& step) {
  transfer_at(wave, step, {own_offset(step), step.opcode->sources[0].bytes, true},
              &wave.vectors[step.from[0].number]);
}

void load_low_half(Wave& wave, const Step& step) { load_half(wave, step, Part::low_half); }
void load_high_half(Wave& wave, const Step& step) { load_half(wave, step, Part::high_half); }

void store_high_half(Wave& wave, const Step& step) {
  Lanes data;
  take_part(data, wave.vectors[step.from[0].number], Part::high_half, false);
  transfer_at(wave, step, {own_offset(step), step.opcode->sources[0].bytes, true}, &data);
}

void load_to_lds(Wave& wave, const Step& step) {
  if (step.to.words > 1) unsupported("loads more than a word to LDS");
  Lanes data;
  load_into(wave, step, &data);
  const Encoding& encoding = step.encoding;
  const uint32_t offset =
      encoding.form == Form::buffer ? encoding.bits(0, 12) : encoding.signed_bits(0, 13);
  transfer_in_order(wave, {offset, 4, true}, &data);
}

void fence(Wave& /*wave*/, const Step& /*step*/) { __sync_synchronize(); }

void transfer_two(Wave& wave, const Step& step, uint32_t spread) {
  const uint32_t size = step.to.words != 0 ? 2 * step.to.words : 4 * step.from[0].words;
  Lanes result[4];
  for (const int i : {0, 1}) {
    const uint32_t offset = step.encoding.bits(8 * i, 8) * spread * size;
    if (step.to.words != 0) transfer_at(wave, step, {offset, size, false}, &result[i * size / 4]);
    if (step.from[i].words != 0)
      transfer_at(wave, step, {offset, size, true}, &wave.vectors[step.from[i].number]);
  }
  if (step.to.words != 0) write_result(wave, step, result);
}

void transfer_by_lane(Wave& wave, const Step& step) {
  const bool writes = step.to.words == 0;
  Lanes data = writes ? wave.vectors[step.from[0].number] : Lanes{};
  transfer_in_order(wave, {own_offset(step), 4, writes}, &data);
  write_result(wave, step, &data);
}

void count_lanes_up(Wave& wave, const Step& step) { count_lanes(wave, step, 1); }
void count_lanes_down(Wave& wave, const Step& step) { count_lanes(wave, step, -1); }

void load_scalars(Wave& wave, const Step& step) {
  const auto [address, room] = scalar_address(wave, step);
  uint32_t* const to = &wave.scalars[step.to.number];
  const uint32_t size = step.opcode->result.bytes;
  if (const Window& window = wave.core->window_at(address);
      size <= room && window.holds(address, size)) {
    const auto* const from =
        reinterpret_cast<const volatile uint32_t*>(window.host_address(address));
    for (int i = 0; i < step.to.words; ++i) to[i] = from[i];
    return;
  }
  std::memset(to, 0, size);
  read_memory(*wave.core, address, to, std::min<uint64_t>(size, room / 4 * 4));
}

void store_scalars(Wave& wave, const Step& step) {
  const auto [address, room] = scalar_address(wave, step);
  const uint32_t size = std::min<uint64_t>(step.opcode->sources[0].bytes, room / 4 * 4);
  if (size == 0) return;
  std::memcpy(locate_once(*wave.core, address, {0, size, true}), &wave.scalars[step.from[0].number],
              size);
}

void run_atomic(Wave& wave, const Step& step, AtomicFunction function) {
  if (step.encoding.format == Format::smem) return run_scalar_atomic(wave, step, function);
  const OperandType type = step.opcode->sources[0];
  if (type.number >= Number::real) {
    const bool is_single = type.number == Number::real && type.bytes == 4;
    wave.core->obey_modes(wave, is_single ? Precision::single : Precision::other);
  }
  Targets targets;
  if (!locate(wave, step, {own_offset(step), type.bytes, true}, targets)) misaligned();
  const auto data = [&](const Place& place, int i) -> uint64_t {
    const Lanes* const from = &wave.vectors[place.number];
    return place.words == 2 ? value_in<U64>(from, i) : place.words * value_in<U32>(from, i);
  };
  Lanes result[2] = {};
  for_each_lane(targets.reached, [&](int i) {
    const uint64_t old =
        update(targets.of(i), type.bytes, function, data(step.from[0], i), data(step.from[1], i));
    set_value_in<U64>(result, i, old);
  });
  if (step.encoding.format == Format::ds || is_coherent(step)) write_result(wave, step, result);
  wave.budget -= kCostOfALook;
}

}  // namespace hsarr::gpu
