// Why a kernel stopped before its end. Instructions throw one, and the core adds the place.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace hsarr::gpu {

struct Failure {
  enum class Kind : uint8_t {
    unsupported,  // the interpreter's own limit, and no fault of the program's
    memory_fault,
    trap,
  };

  // `kernel add+0x1c (global_store_dword, dc708000 007f0002), lane 3 of wave 0 in workgroup
  // (1, 0, 0), writes 4 bytes at 0x1000, where there is no memory`
  std::string describe(std::string_view kernel) const;
  // Whether it is a memory fault outside every allocation.
  bool is_outside() const { return what.ends_with(kNoMemory); }
  static constexpr std::string_view kNoMemory = "there is no memory";

  Kind kind;
  std::string what;      // goes on from the place
  uint64_t address = 0;  // of a memory fault
  bool is_to_read_only = false;
  std::optional<uint32_t> lane;

  int64_t offset = 0;  // from the kernel's first instruction
  std::string instruction;
  std::vector<uint32_t> words;
  uint32_t wave = 0;
  std::array<uint32_t, 3> workgroup{};
};

// Finds the allocation to name beside an address that lies in none.
struct NearestAllocation {
  void consider(uint64_t other_base, uint64_t other_size);
  // A sentence, with what to call the one that was found.
  std::string describe(std::string_view name) const;

  uint64_t address;
  uint64_t base = 0;
  uint64_t size = 0;
  uint64_t distance = UINT64_MAX;
};

[[noreturn]] void unsupported(std::string_view what);

}  // namespace hsarr::gpu
