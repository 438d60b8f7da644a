// Runs kernels on the interpreter alone, with no runtime.
#pragma once

#include <span>

#include "core/code/code_object.h"
#include "core/gpu/interpreter/cores.h"

namespace hsarr::test {

class TestGpu {
 public:
  explicit TestGpu(std::string processor, gpu::VectorUnit unit = gpu::best_vector_unit());

  // A code object without relocations.
  void load(const std::string& path);
  // Lets kernels reach some memory, and gives its address.
  template <class T>
  uint64_t show(std::vector<T>& items) {
    const auto address = reinterpret_cast<uint64_t>(items.data());
    windows_.push_back({address, items.size() * sizeof(T), address});
    return address;
  }

  // Each sets `launch` for a kernel. Bare code gets its arguments' address in s[0:1], and its
  // workgroup's number in s2. `descriptor_words` are ORed into the descriptor, by their index.
  void choose(const std::string& kernel);
  void choose_code(std::string_view code,
                   std::initializer_list<std::pair<int, uint32_t>> descriptor_words = {});
  // The arguments take 8 bytes each.
  std::shared_ptr<gpu::Execution> start(std::array<uint32_t, 3> grid,
                                        std::array<uint16_t, 3> workgroup,
                                        const std::vector<uint64_t>& arguments);
  // Gives the failure's description, or nothing.
  std::string finish(gpu::Execution& execution, int64_t most_slices = INT64_MAX);
  std::string run(uint32_t grid, uint16_t workgroup, const std::vector<uint64_t>& arguments) {
    return finish(*start({grid, 1, 1}, {workgroup, 1, 1}, arguments));
  }

  const code::CodeObject& code() const { return code_; }
  gpu::Launch launch;

 private:
  gpu::Core core_;
  code::CodeObject code_;
  std::vector<char> image_;
  std::vector<uint32_t> bare_code_;
  std::vector<uint64_t> arguments_ = std::vector<uint64_t>(64);
  std::vector<gpu::Window> windows_;
};

}  // namespace hsarr::test
