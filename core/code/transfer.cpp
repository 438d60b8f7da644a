#include "core/code/transfer.h"

#include <array>

namespace hsarr::code {
namespace {

using Long4 = std::array<uint64_t, 4>;

using Call = KernelCall;

// (from, to, from_offset, to_offset, items, tail): bytes if the tail is 8, and otherwise words, the
// last of which has only that many bytes.
Transfer copy_with_offsets(const Call& call) {
  const uint64_t size = call[5] == 8 || call[4] == 0 ? call[4] : (call[4] - 1) * 4 + call[5];
  return {{call[1] + call[3]}, {call[0] + call[2]}, {size}};
}

// (from, to, from_offset, to_offset, bytes, ...)
Transfer copy_bytes_with_offsets(const Call& call) {
  return {{call[1] + call[3]}, {call[0] + call[2]}, {call[4]}};
}

// (from, to, bytes, ...)
Transfer copy(const Call& call) { return {{call[1]}, {call[0]}, {call[2]}}; }

uint64_t aligned_unit(uint64_t alignment) { return alignment == 16 ? 16 : 4; }

// (from, to, from_offset, to_offset, count, alignment), in units of the alignment.
Transfer copy_aligned(const Call& call) {
  const uint64_t unit = aligned_unit(call[5]);
  return {{call[1] + call[3] * unit}, {call[0] + call[2] * unit}, {call[4] * unit}};
}

// (from, to, from_box, to_box, size). A box is a row pitch, a slice pitch and an offset.
Transfer copy_box_of(const Call& call, uint64_t unit) {
  const auto rows = [&](size_t side) {
    const auto box = call.get<Long4>(2 + side);
    return Rows{call[side] + box[2] * unit, box[0] * unit, box[1] * unit};
  };
  const auto size = call.get<Long4>(4);
  return {rows(1), rows(0), {size[0] * unit, size[1], size[2]}};
}
Transfer copy_box(const Call& call) { return copy_box_of(call, 1); }
Transfer copy_box_aligned(const Call& call) {
  return copy_box_of(call, aligned_unit(call.get<Long4>(4)[3]));
}

Transfer fill(const Rows& to, const Box& extent, uint64_t pattern, uint64_t pattern_size) {
  return pattern_size == 0 ? Transfer{} : Transfer{to, {pattern}, extent, pattern_size};
}

// (four targets, pattern, its elements, offset in elements, repeats)
Transfer fill_repeatedly(const Call& call) {
  const auto [address, element] = call.target(4, 1);
  const uint64_t size = call[5] * element;
  return fill({address + call[6] * element}, {call[7] * size}, call[4], size);
}

// (five targets, pattern, its elements, offset in elements, end, ...)
Transfer fill_from_offset_to_end(const Call& call) {
  const auto [address, element] = call.target(5, 1);
  const uint64_t start = address + call[7] * element;
  return fill({start}, {call[8] - start}, call[5], call[6] * element);
}

// (to, pattern, its elements, element size, end, ...)
Transfer fill_to_end(const Call& call) {
  return fill({call[0]}, {call[4] - call[0]}, call[1], call[2] * call[3]);
}

// (to, pattern, ..., tiles, 2 more, pattern size, 5 more, counts). Around its 16-byte tiles it
// stores leading bytes, leading words, trailing words and trailing bytes, as many as `counts` says.
template <size_t Last>
Transfer fill_unaligned(const Call& call) {
  const auto [head, words, more_words, tail] = call.get<std::array<uint16_t, 4>>(Last);
  const uint64_t size = head + uint64_t{8} * (words + more_words) + 16 * call[Last - 9] + tail;
  return fill({call[0]}, {size}, call[1], call[Last - 6]);
}

// (four targets, pattern, its elements, offset, width, height, pitch), in elements.
Transfer fill_rows(const Call& call) {
  const auto [address, element] = call.target(4, 1);
  return fill({address + call[6] * element, call[9] * element}, {call[7] * element, call[8]},
              call[4], call[5] * element);
}

struct Model {
  std::string_view name;
  std::string_view argument_sizes;
  TransferDecoder* decode;
};

constexpr Model kModels[] = {
    {"copyBuffer", "8 8 8 8 8 4", copy_with_offsets},
    {"copyBuffer", "8 8 8 8 8 4 4 8 4", copy_bytes_with_offsets},
    {"copyBuffer", "8 8 8 4 4 8 4", copy},
    {"copyBuffer", "8 8 8 4 4 8 4 4", copy},
    {"copyBufferAligned", "8 8 8 8 8 4", copy_aligned},
    {"copyBufferRect", "8 8 32 32 32", copy_box},
    {"copyBufferRectAligned", "8 8 32 32 32", copy_box_aligned},
    {"fillBufferAligned", "8 8 8 8 8 4 8 8", fill_repeatedly},
    {"fillBufferAligned", "8 8 8 8 8 8 4 8 8 4", fill_from_offset_to_end},
    {"fillBufferAligned", "8 8 4 4 8 4", fill_to_end},
    {"fillBufferAligned", "8 8 4 4 8 4 4", fill_to_end},
    {"fillBufferUnAligned", "8 8 16 8 8 8 8 8 8 8 8 8 8", fill_unaligned<12>},
    {"fillBufferUnAligned", "8 8 16 8 8 8 8 8 8 8 8 8 8 8 8", fill_unaligned<14>},
    {"fillBufferAligned2D", "8 8 8 8 8 4 8 8 8 8", fill_rows},
};

}  // namespace

std::string argument_sizes(const Kernel& kernel) {
  std::string sizes;
  for (const Argument& argument : kernel.arguments) {
    if (!argument.is_hidden()) sizes += (sizes.empty() ? "" : " ") + std::to_string(argument.size);
  }
  return sizes;
}

TransferDecoder* find_transfer_decoder(const Kernel& kernel) {
  if (!is_hip_builtin(kernel.name())) return nullptr;
  const std::string_view name = kernel.name().substr(kHipBuiltinPrefix.size());
  for (const Model& model : kModels) {
    if (model.name == name && model.argument_sizes == argument_sizes(kernel)) {
      return model.decode;
    }
  }
  return nullptr;
}

}  // namespace hsarr::code
