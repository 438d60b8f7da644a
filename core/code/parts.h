// What the files of the code-object reader share.
#pragma once

#include "core/code/code_object.h"

namespace hsarr::code {

inline void require(bool holds, const char* otherwise) {
  if (!holds) throw Malformed(otherwise);
}

// Whether `size` bytes at `offset` end within `limit`, however large the numbers.
constexpr bool fits(uint64_t offset, uint64_t size, uint64_t limit) {
  return offset <= limit && size <= limit - offset;
}

// Counts what reading one file costs, to hold it to kMaxExpansion.
class Budget {
 public:
  explicit Budget(uint64_t file_size) : left_(file_size * kMaxExpansion) {}

  void spend(uint64_t bytes) {
    require(bytes <= left_, "its tables describe far more than the file can hold");
    left_ -= bytes;
  }

 private:
  uint64_t left_;
};

// The ISA that an ELF header's flags name.
std::string isa_name(uint32_t version, uint32_t flags);

// The kernels that one metadata note describes, with only their symbols and arguments filled in.
std::vector<Kernel> read_metadata(std::string_view note, Budget& budget);

}  // namespace hsarr::code
