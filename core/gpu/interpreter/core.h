// What one host thread needs to run waves: decoded code, and the windows that it has used lately.
//
// Code is decoded a basic block at a time. Nothing tells the interpreter when code is unloaded, so
// a block keeps its bytes, and is compared with memory the first time that each dispatch enters it.
#pragma once

#include <unordered_map>

#include "core/gpu/interpreter/device.h"
#include "core/gpu/interpreter/failure.h"
#include "core/gpu/interpreter/wave.h"

namespace hsarr::gpu {

class Core {
 public:
  explicit Core(VectorUnit unit = best_vector_unit()) : unit_(unit) {}

  // The core works for one execution, and has the thread's floating-point modes, while this lives.
  class Slice {
   public:
    Slice(Core& core, Execution& execution);
    ~Slice();
    Slice(const Slice&) = delete;
    Slice& operator=(const Slice&) = delete;

   private:
    Core& core_;
    uint32_t threads_modes_;
  };

  // Until the wave stops running, or has used up its budget. Throws Failure.
  void run(Wave& wave);

  // Empty if there is no memory.
  const Window& window_at(uint64_t address) {
    for (const Window& window : windows_) {
      if (address - window.begin < window.size) return window;
    }
    return find_window(address);
  }

  void obey_modes(const Wave& wave, Precision precision) {
    const uint32_t key = (wave.mode & 0xff) << 3 | static_cast<uint32_t>(precision);
    if (precision != Precision::none && key != modes_key_) set_modes(key);
  }

  // In its version for this core's vector unit.
  template <auto Function, class... Arguments>
  auto call(Arguments&&... arguments) const {
    return Versions<Function>::kByUnit[static_cast<size_t>(unit_)](arguments...);
  }

  std::unique_ptr<Workgroup> spare_group;

 private:
  struct Block {
    uint64_t begin = 0;
    uint64_t checked_for = 0;  // an execution, by its number
    uint64_t end = 0;
    int64_t cost = 0;
    std::vector<Step> steps;  // that have any effect
    std::string bytes;
    Processor processor{};
  };

  const Block& block_at(uint64_t address);
  Block decode_block(uint64_t address, std::string_view code) const;
  const Window& find_window(uint64_t address);
  void set_modes(uint32_t key);

  VectorUnit unit_;
  Execution* execution_ = nullptr;
  uint64_t execution_number_ = 0;
  std::array<Window, 16> windows_{};
  size_t next_window_ = 0;
  uint32_t modes_key_ = 0;
  uint32_t host_modes_ = 0;
  std::unordered_map<uint64_t, Block> blocks_;
  size_t decoded_bytes_ = 0;
  std::array<const Block*, 2048> recent_{};  // by their addresses' low bits
};

}  // namespace hsarr::gpu
