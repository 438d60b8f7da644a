#include "core/gpu/references.h"

#include <algorithm>
#include <cstring>

namespace hsarr::gpu {

std::vector<Reference> find_references(std::string_view code, std::string_view processor) {
  constexpr uint32_t kDestination = 0x7f0000;
  constexpr uint32_t kAddLiteral = 0x8000ff00;
  constexpr uint32_t kAddLiteralWithCarry = 0x8200ff00;
  // Waits, and on GFX12 a sign extension, may stand between the three instructions.
  constexpr size_t kLongestSequence = 10;
  const uint32_t get_pc = processor.starts_with("gfx9")    ? 0xbe801c00
                          : processor.starts_with("gfx10") ? 0xbe801f00
                                                           : 0xbe804700;
  const size_t count = code.size() / 4;
  const auto word = [&](size_t index) {
    uint32_t value = 0;
    std::memcpy(&value, code.data() + 4 * index, sizeof value);
    return value;
  };
  std::vector<Reference> references;
  for (size_t at = 0; at < count; ++at) {
    if ((word(at) & ~kDestination) != get_pc) continue;
    const uint32_t low = (word(at) & kDestination) >> 16;
    const auto find_literal = [&](uint32_t add, uint32_t number) -> size_t {
      for (size_t i = at + 1; i + 1 < std::min(count, at + kLongestSequence); ++i) {
        if (word(i) == (add | number << 16 | number)) return i + 1;
      }
      return 0;
    };
    const size_t first = find_literal(kAddLiteral, low);
    const size_t second = find_literal(kAddLiteralWithCarry, low + 1);
    if (first == 0) continue;
    const auto distance = static_cast<int32_t>(word(first));
    references.push_back({static_cast<int64_t>(4 * (at + 1)) + distance, 4 * first,
                          4 * (second != 0 ? second : first)});
  }
  return references;
}

}  // namespace hsarr::gpu
