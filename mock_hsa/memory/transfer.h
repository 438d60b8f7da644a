// Moving bytes, for copy engines, HIP's own kernels and images alike.
//
// A device that strays outside its memory faults, where the same mistake here would crash the
// simulator or damage a neighbour. So every transfer is checked first. One that touches freed or
// unmapped memory is fatal misuse, and is left undone. One that uses an allocation which has not
// been opened to the GPU is reported and carried out, because hardware often lets that pass. Memory
// that the runtime does not own only has to exist.
#pragma once

#include "core/code/transfer.h"
#include "mock_hsa/device/task.h"
#include "mock_hsa/memory/memory.h"

namespace hsarr::mock {

using code::Box;
using code::Rows;

struct Mover {
  Runtime& runtime;
  const Agent* gpu;         // null if no GPU's rights are involved
  std::string_view name;    // for reports: "a copy"
  bool is_confined = true;  // as confinement.h explains

  // These say whether the transfer was allowed.
  bool copy(const Rows& to, const Rows& from, const Box& extent) const;
  // Each row holds a whole number of patterns.
  bool fill(const Rows& to, const Box& extent, std::string_view pattern) const;

  // Where the CPU finds these rows. Null if they may not be used.
  std::byte* to_read(const Rows& rows, const Box& extent) const;
  std::byte* to_write(const Rows& rows, const Box& extent) const;

 private:
  bool may(hsa_access_permission_t access, const Rows& rows, const Box& extent) const;
};

// Sets aside an idle engine for work that ROCr leaves to the host, where none waits behind another.
std::string host_engine(Runtime& runtime, Task& task);

}  // namespace hsarr::mock
