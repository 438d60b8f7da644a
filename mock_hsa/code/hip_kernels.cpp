// Host versions of the kernels that HIP dispatches by itself to copy, fill, write and wait.
//
// Releases of HIP give one name to kernels with different arguments, so each is known by its name
// and by the sizes of its arguments, as the code object's metadata has them. One that is not known
// ends the process with status 125, because the program would go on with wrong data.
#include <fmt/core.h>
#include <hsarr/api/process.h>
#include <hsarr/api/value.h>

#include <algorithm>

#include "mock_hsa/code/loader.h"
#include "mock_hsa/images/images.h"
#include "mock_hsa/memory/transfer.h"

namespace hsarr::mock {
namespace {

using Long4 = std::array<uint64_t, 4>;
using Int4 = std::array<uint32_t, 4>;

struct Call {
  template <class T>
  T get(size_t index) const {
    const code::Argument& argument = kernel.arguments[index];
    return api::load<T>({arguments + argument.offset, argument.size});
  }
  uint64_t operator[](size_t index) const { return get<uint64_t>(index); }

  // Of several pointers for elements of 1, 2, 4... bytes, HIP sets one.
  struct Target {
    uint64_t address;
    uint64_t element;
  };
  Target target(size_t count, uint64_t smallest) const {
    size_t index = 0;
    while (index + 1 < count && (*this)[index] == 0) ++index;
    return {(*this)[index], smallest << index};
  }

  void fill(const Rows& to, const Extent& extent, uint64_t pattern, uint64_t size) const {
    const auto* bytes = reinterpret_cast<const char*>(mover.to_read({pattern}, {size}));
    if (bytes && size != 0) mover.fill(to, extent, {bytes, size});
  }

  Mover mover;
  const code::Kernel& kernel;
  const char* arguments;
};

// (from, to, from_offset, to_offset, items, tail): bytes if the tail is 8, and otherwise words, the
// last of which has only that many bytes.
void copy_with_offsets(const Call& call) {
  const uint64_t size = call[5] == 8 || call[4] == 0 ? call[4] : (call[4] - 1) * 4 + call[5];
  call.mover.copy({call[1] + call[3]}, {call[0] + call[2]}, {size});
}

// (from, to, bytes, ...)
void copy(const Call& call) { call.mover.copy({call[1]}, {call[0]}, {call[2]}); }

uint64_t aligned_unit(uint64_t alignment) { return alignment == 16 ? 16 : 4; }

// (from, to, from_offset, to_offset, count, alignment), in units of the alignment.
void copy_aligned(const Call& call) {
  const uint64_t unit = aligned_unit(call[5]);
  call.mover.copy({call[1] + call[3] * unit}, {call[0] + call[2] * unit}, {call[4] * unit});
}

// (from, to, from_box, to_box, size). A box is a row pitch, a slice pitch and an offset.
void copy_box_of(const Call& call, uint64_t unit) {
  const auto rows = [&](size_t side) {
    const auto box = call.get<Long4>(2 + side);
    return Rows{call[side] + box[2] * unit, box[0] * unit, box[1] * unit};
  };
  const auto size = call.get<Long4>(4);
  call.mover.copy(rows(1), rows(0), {size[0] * unit, size[1], size[2]});
}
void copy_box(const Call& call) { copy_box_of(call, 1); }
void copy_box_aligned(const Call& call) { copy_box_of(call, aligned_unit(call.get<Long4>(4)[3])); }

// (four targets, pattern, its elements, offset in elements, repeats)
void fill_repeatedly(const Call& call) {
  const auto [address, element] = call.target(4, 1);
  const uint64_t size = call[5] * element;
  call.fill({address + call[6] * element}, {call[7] * size}, call[4], size);
}

// (to, pattern, its elements, element size, end, ...)
void fill_to_end(const Call& call) {
  call.fill({call[0]}, {call[4] - call[0]}, call[1], call[2] * call[3]);
}

// (four targets, pattern, its elements, offset, width, height, pitch), in elements.
void fill_rows(const Call& call) {
  const auto [address, element] = call.target(4, 1);
  call.fill({address + call[6] * element, call[9] * element}, {call[7] * element, call[8]}, call[4],
            call[5] * element);
}

// (two targets, value). The host may be spinning on the word.
void write_value(const Call& call) {
  const auto [address, size] = call.target(2, 4);
  std::byte* word = call.mover.to_write({address}, {size});
  if (!word) return;
  if (size == 4) {
    __atomic_store_n(reinterpret_cast<uint32_t*>(word), call.get<uint32_t>(2), __ATOMIC_RELEASE);
  } else {
    __atomic_store_n(reinterpret_cast<uint64_t*>(word), call[2], __ATOMIC_RELEASE);
  }
}

// (two targets, value, comparison, mask)
bool value_has_come(const Call& call) {
  const auto [address, size] = call.target(2, 4);
  std::byte* word = call.mover.to_read({address}, {size});
  if (!word) return true;
  const uint64_t now = size == 4
                           ? __atomic_load_n(reinterpret_cast<uint32_t*>(word), __ATOMIC_ACQUIRE)
                           : __atomic_load_n(reinterpret_cast<uint64_t*>(word), __ATOMIC_ACQUIRE);
  const uint64_t width = size == 4 ? UINT32_MAX : UINT64_MAX;
  const uint64_t value = call[2] & width;
  const uint64_t mask = call[4] & width;
  const bool outcomes[] = {(now & mask) >= value, (now & mask) == value, (now & mask & value) != 0,
                           ((now | value) & mask) != mask};
  return call[3] >= std::size(outcomes) || outcomes[call[3]];
}

// The part of the image in one argument that two others give the corner and size of.
std::optional<Image::Part> image_part(const Call& call, size_t image, size_t corner, size_t size) {
  const auto dimensions = [&](size_t index) {
    const auto vector = call.get<Int4>(index);
    return hsa_dim3_t{vector[0], vector[1], vector[2]};
  };
  hsa_ext_image_region_t region{dimensions(corner), dimensions(size)};
  try {
    const auto& found = call.mover.runtime.objects.get<Image>(call[image]);
    if (found.geometry == HSA_EXT_IMAGE_GEOMETRY_1DA) {  // on some GPUs the layer comes third
      region.offset.y += region.offset.z;
      region.range.y *= region.range.z;
    }
    return found.part(region);
  } catch (const Refusal& refusal) {
    note_misuse(call.mover.runtime,
                {Misuse::Kind::fatal, fmt::format("{}: {}", call.mover.name, refusal.reason)});
    return std::nullopt;
  }
}

// Its offset counts words, or elements if they are smaller, and its pitches count elements.
Rows buffer_beside(const Image::Part& part, uint64_t address, uint64_t offset, const Long4& pitch) {
  return {address + offset * std::min<uint64_t>(part.element, 4), pitch[0] * part.element,
          pitch[1] * part.element};
}

// (buffer, image, buffer offset, corner, size, format, pitches)
void copy_to_image(const Call& call) {
  if (const auto part = image_part(call, 1, 3, 4)) {
    call.mover.copy(part->rows, buffer_beside(*part, call[0], call[2], call.get<Long4>(6)),
                    part->extent);
  }
}

// (image, the buffer three times, corner, buffer offset, size, format, pitches)
void copy_from_image(const Call& call) {
  if (const auto part = image_part(call, 0, 4, 6)) {
    call.mover.copy(buffer_beside(*part, call[1], call[5], call.get<Long4>(8)), part->rows,
                    part->extent);
  }
}

// (from, to, from_corner, to_corner, size)
void copy_image(const Call& call) {
  const auto from = image_part(call, 0, 2, 4);
  const auto to = image_part(call, 1, 3, 4);
  if (from && to) call.mover.copy(to->rows, from->rows, to->extent);
}

// For those that only prepare what a program's own kernels would use.
void nothing_to_see(const Call& /*call*/) {}

struct Model {
  std::string_view name;
  std::string_view argument_sizes;
  void (*run)(const Call&);
  bool (*may_finish)(const Call&) = nullptr;
};

constexpr Model kModels[] = {
    {"copyBuffer", "8 8 8 8 8 4", copy_with_offsets},
    {"copyBuffer", "8 8 8 4 4 8 4", copy},
    {"copyBufferAligned", "8 8 8 8 8 4", copy_aligned},
    {"copyBufferRect", "8 8 32 32 32", copy_box},
    {"copyBufferRectAligned", "8 8 32 32 32", copy_box_aligned},
    {"fillBufferAligned", "8 8 8 8 8 4 8 8", fill_repeatedly},
    {"fillBufferAligned", "8 8 4 4 8 4", fill_to_end},
    {"fillBufferAligned2D", "8 8 8 8 8 4 8 8 8 8", fill_rows},
    {"streamOpsWrite", "8 8 8 8", write_value},
    {"streamOpsWrite", "8 8 8", write_value},
    {"streamOpsWait", "8 8 8 8 8", nothing_to_see, value_has_come},
    {"copyBufferToImage", "8 8 32 16 16 16 32", copy_to_image},
    {"copyImageToBuffer", "8 8 8 8 16 32 16 16 32", copy_from_image},
    {"copyImage", "8 8 16 16 16", copy_image},
    {"copyImage1DA", "8 8 16 16 16", copy_image},
    {"initHeap", "8 8 4 4", nothing_to_see},
    {"gwsInit", "4", nothing_to_see},
};

const Model& model_of(const code::Kernel& kernel) {
  std::string sizes;
  for (const code::Argument& argument : kernel.arguments) {
    if (!argument.is_hidden())
      sizes += fmt::format("{}{}", sizes.empty() ? "" : " ", argument.size);
  }
  const std::string_view name = kernel.name().substr(code::kHipBuiltinPrefix.size());
  for (const Model& model : kModels) {
    if (model.name == name && model.argument_sizes == sizes) return model;
  }
  report_and_exit(kExitTrouble,
                  fmt::format("HIP dispatched its own kernel {} (argument sizes: {}), which the "
                              "simulator does not model, so the results would be wrong",
                              api::printable(kernel.name()), sizes));
}

const code::Kernel* builtin_of(Runtime& runtime, const hsa_kernel_dispatch_packet_t& packet) {
  const code::Kernel* kernel = runtime.part<Loader>().kernel_at(packet.kernel_object);
  return kernel && code::is_hip_builtin(kernel->name()) ? kernel : nullptr;
}

// Calls `action` if the packet is for one of HIP's kernels, and its arguments can be read.
template <class Action>
void with_model(Runtime& runtime, const Agent& gpu, const hsa_kernel_dispatch_packet_t& packet,
                const Action& action) {
  const code::Kernel* kernel = builtin_of(runtime, packet);
  if (!kernel) return;
  const Model& model = model_of(*kernel);
  const std::string name = "HIP's kernel " + std::string(model.name);
  const Mover mover{runtime, &gpu, name};
  if (const std::byte* arguments =
          mover.to_read({address_of(packet.kernarg_address)}, {kernel->arguments_size})) {
    action(model, Call{mover, *kernel, reinterpret_cast<const char*>(arguments)});
  }
}

}  // namespace

void run_builtin_kernel(Runtime& runtime, const Agent& gpu,
                        const hsa_kernel_dispatch_packet_t& packet) {
  with_model(runtime, gpu, packet, [](const Model& model, const Call& call) { model.run(call); });
}

std::function<bool()> builtin_kernel_gate(Runtime& runtime, const Agent& gpu,
                                          const hsa_kernel_dispatch_packet_t& packet) {
  const code::Kernel* kernel = builtin_of(runtime, packet);
  if (!kernel || !model_of(*kernel).may_finish) return {};
  return [&runtime, &gpu, packet] {
    bool open = true;
    with_model(runtime, gpu, packet,
               [&](const Model& model, const Call& call) { open = model.may_finish(call); });
    return open;
  };
}

}  // namespace hsarr::mock
