#include "tests/interpreter/test_gpu.h"

#include "tests/support/process.h"

namespace hsarr::test {
namespace {

class ListedWindows : public gpu::Device {
 public:
  explicit ListedWindows(std::vector<gpu::Window> windows) : windows_(std::move(windows)) {}

 private:
  gpu::Window window_at(uint64_t address) override {
    for (auto window = windows_.rbegin(); window != windows_.rend(); ++window) {
      if (window->holds(address, 1)) return *window;
    }
    return {};
  }

  std::vector<gpu::Window> windows_;
};

template <class T>
gpu::Window read_only(const std::vector<T>& items) {
  const auto address = reinterpret_cast<uint64_t>(items.data());
  return {address, items.size() * sizeof(T), address, false};
}

}  // namespace

TestGpu::TestGpu(std::string processor, gpu::VectorUnit unit)
    : launch{std::move(processor), 8}, core_(unit) {
  const uint32_t apertures[] = {gpu::kLdsAperture >> 32, gpu::kScratchAperture >> 32};
  std::memcpy(&launch.queue[64], apertures, sizeof apertures);
}

void TestGpu::load(const std::string& path) {
  const std::string bytes = read_file(path);
  code_ = code::read(bytes);
  image_.assign(code_.image_size, 0);
  for (const code::Segment& segment : code_.segments)
    bytes.copy(&image_[segment.address], segment.file_size, segment.file_offset);
}

void TestGpu::choose(const std::string& kernel) {
  const code::Kernel& found = *code_.find_kernel(kernel);
  launch.packet.kernel_object = reinterpret_cast<uint64_t>(&image_[found.address]);
  launch.packet.lds_bytes = found.group_segment_size;
  launch.packet.scratch_bytes = found.private_segment_size;
}

void TestGpu::choose_code(std::string_view code,
                          std::initializer_list<std::pair<int, uint32_t>> descriptor_words) {
  // 64 vector registers and as many accumulators, with subnormal numbers.
  bare_code_ = {0, 0, 0, 0, 64, 0, 0, 0, 0, 0, 0, 15, 0xaf000f, 0x1084, 8, 0};
  for (const auto& [index, bits] : descriptor_words) bare_code_[index] |= bits;
  bare_code_.resize(16 + code.size() / 4);
  code.copy(reinterpret_cast<char*>(bare_code_.data() + 16), code.size() / 4 * 4);
  launch.packet.kernel_object = reinterpret_cast<uint64_t>(bare_code_.data());
  launch.packet.lds_bytes = 1024;
  launch.packet.scratch_bytes = 64;
}

std::shared_ptr<gpu::Execution> TestGpu::start(std::array<uint32_t, 3> grid,
                                               std::array<uint16_t, 3> workgroup,
                                               const std::vector<uint64_t>& arguments) {
  std::ranges::copy(arguments, arguments_.begin());
  launch.packet.setup = 3;
  launch.packet.grid_size = grid;
  launch.packet.workgroup_size = workgroup;
  launch.packet.arguments = reinterpret_cast<uint64_t>(arguments_.data());
  std::vector<gpu::Window> windows = windows_;
  windows.insert(windows.end(), {read_only(image_), read_only(bare_code_), read_only(arguments_)});
  return std::make_shared<gpu::Execution>(launch,
                                          std::make_unique<ListedWindows>(std::move(windows)));
}

std::string TestGpu::finish(gpu::Execution& execution, int64_t most_slices) {
  while (!execution.is_over() && most_slices-- > 0) execution.run_slice(core_, gpu::kSliceBudget);
  if (!execution.is_over()) return "unfinished";
  return execution.failure() ? execution.failure()->describe("k") : "";
}

}  // namespace hsarr::test
