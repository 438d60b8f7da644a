// Any bytes, decoded for the analysis and then executed as a kernel. The sanitizers see whether it
// touches anything but the memory that it is given.
#include "core/gpu/instruction.h"
#include "tests/fuzz/targets.h"
#include "tests/interpreter/test_gpu.h"

namespace hsarr::fuzz {

void kernel_code(std::string_view input) {
  if (const auto instruction = gpu::decode(input, "gfx90a"))
    expect(instruction->size <= input.size(), "an instruction lies within its code");
  // Gives it something to point at: s_load_dwordx8 s[4:11], s[0:1], 0
  const std::string code = std::string("\0\x01\x0e\xc0\0\0\0\0", 8).append(input);
  test::TestGpu gpu(input.size() % 2 == 0 ? "gfx90a" : "gfx942");
  std::vector<uint32_t> memory(256);
  const uint64_t address = gpu.show(memory);
  gpu.choose_code(code);
  const auto execution = gpu.start({70, 1, 1}, {128, 1, 1}, {address, 4096, address + 1020, 3});
  gpu::Core core;
  execution->run_slice(core, 600);
  if (execution->failure())
    expect(!execution->failure()->describe("k").empty(), "a failure has a text");
}

}  // namespace hsarr::fuzz
