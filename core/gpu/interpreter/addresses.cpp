#include "core/gpu/interpreter/addresses.h"

#include <fmt/format.h>

#include "core/gpu/interpreter/execution.h"

namespace hsarr::gpu {
namespace {

constexpr uint64_t kPrefetched = 2048;

[[noreturn, gnu::noinline]] void fault(const Access& access, uint64_t address,
                                       std::optional<int> lane, bool is_to_read_only) {
  throw Failure{Failure::Kind::memory_fault,
                fmt::format("{} {:#x}, where {}", access.writes ? "writes" : "reads", address,
                            is_to_read_only ? "memory may only be read" : Failure::kNoMemory),
                address, is_to_read_only, lane};
}

// 0 if the bytes go on beyond the window.
uint64_t in_memory(Core& core, uint64_t address, const Access& access, std::optional<int> lane) {
  const Window& window = core.window_at(address);
  if (window.size == 0 || (access.writes && !window.is_writable))
    fault(access, address, lane, window.size != 0);
  return window.holds(address, access.size) ? window.host_address(address) : 0;
}

// 0 if the bytes are in more than one word.
[[gnu::noinline]] uint64_t in_scratch(Wave& wave, uint32_t offset, const Access& access, int lane) {
  if (offset / 4 >= wave.scratch.size()) {
    const uint32_t size = wave.group->execution->scratch_bytes();
    if (offset >= size) {
      throw Failure{Failure::Kind::memory_fault,
                    fmt::format("{} byte {} of its stack, which has {}",
                                access.writes ? "writes" : "reads", offset, size),
                    kScratchAperture + offset, false, lane};
    }
    wave.scratch.resize(offset / 4 + 1);
  }
  if (offset % 4 + access.size > 4) return 0;
  return reinterpret_cast<uint64_t>(&wave.scratch[offset / 4].of[lane]) + offset % 4;
}

bool locate_in_scratch(Wave& wave, const Lanes* offsets, uint32_t base, const Access& access,
                       Targets& targets) {
  if (access.size > 4) return false;
  if (!offsets && access.size == 4 && base % 4 == 0 && targets.reached != 0) {
    const int first = std::countr_zero(targets.reached);
    targets.addresses[0] = in_scratch(wave, base, access, first) - 4 * first;
    return targets.is_one_run = true;
  }
  bool is_whole = true;
  for_each_lane(targets.reached, [&](int i) {
    targets.addresses[i] = in_scratch(wave, base + (offsets ? offsets->of[i] : 0), access, i);
    is_whole &= targets.addresses[i] != 0;
  });
  return is_whole;
}

[[gnu::noinline]] bool translate_each(Wave& wave, bool is_flat, const Access& access,
                                      Targets& targets) {
  bool is_whole = true;
  for_each_lane(targets.reached, [&](int i) {
    uint64_t& address = targets.addresses[i];
    const auto offset = static_cast<uint32_t>(address);
    if (is_flat && address - offset == kLdsAperture) {
      const std::vector<char>& lds = wave.group->lds;
      if (offset >= lds.size()) targets.reached &= ~(uint64_t{1} << i);
      is_whole &= offset >= lds.size() || offset + access.size <= lds.size();
      address = reinterpret_cast<uint64_t>(lds.data()) + offset;
      return;
    }
    address = is_flat && address - offset == kScratchAperture
                  ? in_scratch(wave, offset, access, i)
                  : in_memory(*wave.core, address, access, i);
    is_whole &= address != 0;
  });
  return is_whole;
}

// From a GPU's addresses to the host's.
bool translate(Wave& wave, bool is_flat, const Access& access, Targets& targets) {
  if (targets.reached == 0) return true;
  const uint64_t first = targets.addresses[std::countr_zero(targets.reached)];
  const Window window = first < kLdsAperture ? wave.core->window_at(first) : Window{};
  if (window.size < access.size || (access.writes && !window.is_writable))
    return translate_each(wave, is_flat, access, targets);
  const uint64_t last = window.size - access.size;
  uint64_t outside = 0;
  for (const uint64_t address : targets.addresses) {
    const uint64_t offset = address - window.begin;
    outside |= offset | (last - offset);
  }
  if (outside >> 63 != 0) return translate_each(wave, is_flat, access, targets);
  for (uint64_t& address : targets.addresses) address = window.host_address(address);
  return true;
}

bool locate_flat(Wave& wave, const Encoding& encoding, const Access& access, Targets& targets) {
  const bool is_flat = encoding.form == Form::flat;
  const uint32_t scalar = is_flat ? kNoScalarAddress : encoding.bits(48, 7);
  const Lanes* const vector = &wave.vectors[encoding.bits(32, 8)];
  const uint64_t offset =
      (is_flat ? encoding.bits(0, 12) : encoding.signed_bits(0, 13)) + access.offset;
  if (encoding.form == Form::scratch) {
    const bool has_vector = wave.group->execution->processor() == Processor::gfx942
                                ? encoding.bit(13)
                                : scalar == kNoScalarAddress;
    return locate_in_scratch(wave, has_vector ? vector : nullptr,
                             (scalar == kNoScalarAddress ? 0 : wave.scalars[scalar]) + offset,
                             access, targets);
  }
  if (access.size == 4 && vector->of[0] < UINT32_MAX - sizeof(Lanes) && is_run(vector[0], 4) &&
      (scalar != kNoScalarAddress || is_run(vector[1], 0))) {
    const uint64_t first =
        (scalar == kNoScalarAddress ? uint64_t{vector[1].of[0]} << 32 : wave.pair(scalar)) +
        vector->of[0] + offset;
    const Window window = first < kLdsAperture ? wave.core->window_at(first) : Window{};
    targets.addresses[0] = window.host_address(first);
    // Later waves will want what follows, too long from now for the processor to guess it.
    for (uint64_t ahead = kPrefetched; ahead < kPrefetched + sizeof(Lanes); ahead += 64)
      __builtin_prefetch(reinterpret_cast<const void*>(targets.addresses[0] + ahead));
    if (window.holds(first, sizeof(Lanes)) && (window.is_writable || !access.writes))
      return targets.is_one_run = true;
  }
  if (scalar == kNoScalarAddress) {
    for (int i = 0; i < kLanes; ++i)
      targets.addresses[i] = (uint64_t{vector[1].of[i]} << 32 | vector[0].of[i]) + offset;
  } else {
    const uint64_t base = wave.pair(scalar) + offset;
    for (int i = 0; i < kLanes; ++i) targets.addresses[i] = base + vector->of[i];
  }
  return translate(wave, is_flat, access, targets);
}

bool locate_in_buffer(Wave& wave, const Encoding& encoding, const Access& access,
                      Targets& targets) {
  const uint32_t descriptor = 4 * encoding.bits(48, 5);
  const uint64_t base = wave.pair(descriptor) & low_bits(48);
  const uint64_t stride = wave.pair(descriptor) >> 48 & low_bits(14);
  const bool is_swizzled = wave.pair(descriptor) >> 63 != 0;
  const uint64_t records = wave.scalars[descriptor + 2];
  const bool adds_lane = (wave.scalars[descriptor + 3] >> 23 & 1) != 0;
  const std::optional<Place> scalar = place_of(encoding.bits(56, 8), U32::kData);
  if (!scalar || encoding.bits(56, 8) == kLiteralCode) unsupported("has a reserved operand");
  const uint64_t scalar_offset = wave.read<uint32_t>(*scalar);
  const uint64_t offset = encoding.bits(0, 12) + access.offset;
  const Lanes* const first = &wave.vectors[encoding.bits(32, 8)];
  const Lanes* const indices = encoding.bit(13) ? first : nullptr;
  const Lanes* const offsets = encoding.bit(12) ? first + (indices ? 1 : 0) : nullptr;

  if (is_swizzled || adds_lane) {
    if (!is_swizzled || !adds_lane || indices || (base - kScratchBuffer) >> 32 != 0)
      unsupported("uses a swizzled buffer that is not its scratch memory");
    const auto of_the_wave = static_cast<uint32_t>(base + scalar_offset);
    return locate_in_scratch(wave, offsets, of_the_wave / kLanes + offset, access, targets);
  }
  Lanes beyond;
  Lanes across;
  for (int i = 0; i < kLanes; ++i) {
    const uint64_t index = indices ? indices->of[i] : 0;
    const uint64_t at = scalar_offset + offset + (offsets ? offsets->of[i] : 0);
    const bool by_index = indices && stride != 0;
    beyond.of[i] = (by_index ? index >= records : at + access.size > records) ? UINT32_MAX : 0;
    across.of[i] = !by_index && at < records ? beyond.of[i] : 0;
    targets.addresses[i] = base + index * stride + at;
  }
  // Each word is checked by itself.
  if (access.size > 4 && (mask_of(across) & targets.reached) != 0) return false;
  targets.reached &= ~mask_of(beyond);
  return translate(wave, false, access, targets);
}

bool locate_lanes_in_lds(Wave& wave, const Lanes& offsets, const Access& access, Targets& targets) {
  const std::vector<char>& lds = wave.group->lds;
  const auto start = reinterpret_cast<uint64_t>(lds.data());
  const uint32_t first = offsets.of[0] + access.offset;
  targets.reached = wave.exec();
  targets.addresses[0] = start + first;
  targets.is_one_run =
      access.size == 4 && first + sizeof(Lanes) <= lds.size() && is_run(offsets, 4);
  if (targets.is_one_run) return true;
  uint32_t highest = 0;
  for (uint32_t i = 0; i < kLanes; ++i) {
    const uint32_t offset = offsets.of[i] + access.offset;
    highest = std::max(highest, offset);
    targets.addresses[i] = start + offset;
  }
  if (uint64_t{highest} + access.size <= lds.size()) return true;
  bool is_whole = true;
  for_each_lane(targets.reached, [&](int i) {
    const uint64_t offset = targets.addresses[i] - start;
    if (offset + access.size <= lds.size()) return;
    targets.reached &= ~(uint64_t{1} << i);
    is_whole &= offset >= lds.size();
  });
  return is_whole;
}

bool locate_lanes(Wave& wave, const Step& step, const Access& access, Targets& targets) {
  const Encoding& encoding = step.encoding;
  targets.reached = wave.exec();
  targets.is_one_run = false;
  return encoding.form == Form::buffer ? locate_in_buffer(wave, encoding, access, targets)
                                       : locate_flat(wave, encoding, access, targets);
}

}  // namespace

bool locate_in_lds(Wave& wave, const Lanes& offsets, const Access& access, Targets& targets) {
  return wave.core->call<locate_lanes_in_lds>(wave, offsets, access, targets);
}

bool locate(Wave& wave, const Step& step, const Access& access, Targets& targets) {
  if (step.encoding.format == Format::ds)
    return locate_in_lds(wave, wave.vectors[step.encoding.bits(32, 8)], access, targets);
  return wave.core->call<locate_lanes>(wave, step, access, targets);
}

char* locate_once(Core& core, uint64_t address, const Access& access) {
  const uint64_t found = in_memory(core, address, access, std::nullopt);
  if (found == 0) fault(access, address + access.size - 1, std::nullopt, false);
  return reinterpret_cast<char*>(found);
}

void read_memory(Core& core, uint64_t address, void* to, size_t size) {
  for (size_t done = 0; done < size;) {
    const char* const from = locate_once(core, address + done, {0, 1, false});
    const Window& window = core.window_at(address + done);
    const size_t count = std::min(size - done, window.begin + window.size - address - done);
    std::memcpy(static_cast<char*>(to) + done, from, count);
    done += count;
  }
}

}  // namespace hsarr::gpu
