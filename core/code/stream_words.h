// The kernels with which HIP has a stream write a word of 4 or 8 bytes, or wait for one.
#pragma once

#include "core/code/transfer.h"

namespace hsarr::code {

// The first two take (two targets, value), and a wait goes on with (comparison, mask). A batch
// takes (operations, count).
enum class StreamKernel : uint8_t { none, write, wait, batch };
StreamKernel stream_kernel_of(const Kernel& kernel);

// As hipStreamBatchMemOpParams lays it out.
struct StreamOperation {
  enum Kind : uint32_t { kWait32 = 1, kWrite32 = 2, kWait64 = 4, kWrite64 = 5 };

  Kind kind;
  uint64_t address;
  uint64_t value;
  uint32_t comparison;
  uint64_t unused[2];

  // What a kernel that is no batch does, without its comparison.
  static StreamOperation of(const KernelCall& call, StreamKernel kernel);

  bool writes() const { return kind == kWrite32 || kind == kWrite64; }
  bool waits() const { return kind == kWait32 || kind == kWait64; }
  uint64_t size() const { return kind < kWait64 ? 4 : 8; }
};

}  // namespace hsarr::code
