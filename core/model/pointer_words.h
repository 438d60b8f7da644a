// Tells pointers from numbers in data that has no types. Each of these is a guess.
#pragma once

#include <hsarr/api/value.h>

#include <string_view>

namespace hsarr::model {

inline bool may_be_an_address(uint64_t word) { return word >> 32 != 0 && word >> 47 == 0; }

// Whether a word lies where Linux puts a position-independent program's heap, libraries and stacks.
inline bool looks_like_a_pointer(uint64_t word) {
  return word >= 0x5500'0000'0000 && word < 0x8000'0000'0000;
}

// Whether the word at an offset is two of a row of 32-bit numbers that go in equal steps. The upper
// half of an address is a small number, so a long ramp passes through that of every allocation.
inline bool is_in_a_ramp(std::string_view bytes, size_t at) {
  constexpr size_t kHalf = sizeof(uint32_t);
  const auto half = [&](size_t offset) { return api::load<uint32_t>(bytes.substr(offset)); };
  const auto step_from = [&](size_t offset) { return half(offset + kHalf) - half(offset); };
  const bool has_previous = at >= kHalf;
  const bool has_next = at + 3 * kHalf <= bytes.size();
  return (has_previous || has_next) && (!has_previous || step_from(at - kHalf) == step_from(at)) &&
         (!has_next || step_from(at + kHalf) == step_from(at));
}

}  // namespace hsarr::model
