#include "core/interpose/image_transfer.h"

#include <fmt/format.h>

namespace hsarr::interpose {
namespace {

// The positions of a kernel's arguments. The last three are always the size in pixels, the format
// and the buffer's pitches.
struct ImageKernel {
  std::string_view name;
  std::string_view argument_sizes;
  size_t buffer;
  size_t buffer_offset;
  size_t image;
  size_t corner;
  size_t size;
};

constexpr ImageKernel kImageKernels[] = {
    {"copyBufferToImage", "8 8 32 16 16 16 32", 0, 2, 1, 3, 4},
    {"copyImageToBuffer", "8 8 8 8 16 32 16 16 32", 1, 5, 0, 4, 6},
};

}  // namespace

void describe_image_transfer(const code::KernelCall& call, const model::Resources& resources,
                             model::Work& work) {
  using Int4 = std::array<uint32_t, 4>;
  if (!code::is_hip_builtin(call.kernel.name())) return;
  for (const ImageKernel& kernel : kImageKernels) {
    if (call.kernel.name().substr(code::kHipBuiltinPrefix.size()) != kernel.name ||
        code::argument_sizes(call.kernel) != kernel.argument_sizes) {
      continue;
    }
    const model::Resource* image = resources.find(call[kernel.image]);
    if (!image) return;
    const auto corner = call.get<Int4>(kernel.corner);
    const auto size = call.get<Int4>(kernel.size);
    const auto format = call.get<Int4>(kernel.size + 1);  // channels, and the bytes of each
    const auto pitch = call.get<std::array<uint64_t, 4>>(kernel.size + 2);
    const uint64_t pixel = uint64_t{format[0]} * format[1];
    // The offset counts words, or pixels if they are smaller.
    const code::Rows buffer{
        call[kernel.buffer] + call[kernel.buffer_offset] * std::min<uint64_t>(pixel, 4),
        pitch[0] * pixel, pitch[1] * pixel};
    work.reads_image = kernel.image == 0;
    work.transfer = {buffer, {image->data}, {size[0] * pixel, size[1], size[2]}};
    if (!work.reads_image) std::swap(work.transfer->to, work.transfer->from);
    work.arguments =
        fmt::format("({}, {}, {}) of {}", corner[0], corner[1], corner[2], image->description);
  }
}

}  // namespace hsarr::interpose
