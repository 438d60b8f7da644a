// A copy or a fill, however it was asked for: through the API, or as one of HIP's own kernels.
#pragma once

#include <hsarr/api/types.h>

#include "core/code/code_object.h"

namespace hsarr::code {

struct Box {
  uint64_t width = 0;  // in bytes
  uint64_t height = 1;
  uint64_t depth = 1;

  bool operator==(const Box&) const = default;
};

// Where the rows of a Box lie.
struct Rows {
  uint64_t address = 0;
  uint64_t row_pitch = 0;
  uint64_t slice_pitch = 0;

  uint64_t offset(uint64_t rows, uint64_t slices) const {
    return rows * row_pitch + slices * slice_pitch;
  }
  Rows from(uint64_t bytes, uint64_t rows, uint64_t slices) const {
    return {address + bytes + offset(rows, slices), row_pitch, slice_pitch};
  }
  // From the first byte to the end of the last row, or the largest number if that is further.
  uint64_t span(const Box& extent) const {
    if (extent.width == 0 || extent.height == 0 || extent.depth == 0) return 0;
    uint64_t down = 0;
    uint64_t back = 0;
    uint64_t all = 0;
    const bool overflows = __builtin_mul_overflow(extent.height - 1, row_pitch, &down) ||
                           __builtin_mul_overflow(extent.depth - 1, slice_pitch, &back) ||
                           __builtin_add_overflow(down, back, &all) ||
                           __builtin_add_overflow(all, extent.width, &all);
    return overflows ? UINT64_MAX : all;
  }
};

// Logs store these ten words as they are.
struct Transfer {
  Rows to;
  Rows from;  // of a fill, the address of its pattern
  Box extent;
  uint64_t pattern_size = 0;  // 0 for a copy

  bool is_fill() const { return pattern_size != 0; }
};

// The arguments of a dispatch, by position.
struct KernelCall {
  template <class T>
  T get(size_t index) const {
    const Argument& argument = kernel.arguments[index];
    return api::load<T>({arguments + argument.offset, argument.size});
  }
  uint64_t operator[](size_t index) const { return get<uint64_t>(index); }

  // Of several pointers for elements of 1, 2, 4... times the smallest size, HIP sets one. Gives it,
  // and the size of its elements.
  std::pair<uint64_t, uint64_t> target(size_t count, uint64_t smallest) const {
    size_t index = 0;
    while (index + 1 < count && (*this)[index] == 0) ++index;
    return {(*this)[index], smallest << index};
  }

  const Kernel& kernel;
  const char* arguments;
};

// Releases of HIP give one name to kernels with different arguments, so each is known by its name
// and by this: the sizes of its visible arguments, as in "8 8 4".
std::string argument_sizes(const Kernel& kernel);

// What tells the transfer from a dispatch, if the kernel is one with which HIP copies or fills
// buffers; otherwise null.
using TransferDecoder = Transfer(const KernelCall& call);
TransferDecoder* find_transfer_decoder(const Kernel& kernel);

}  // namespace hsarr::code
