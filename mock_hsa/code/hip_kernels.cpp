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

struct Call : code::KernelCall {
  Mover mover;
};

void copy_or_fill(const Call& call) {
  const code::Transfer transfer = code::find_transfer_decoder(call.kernel)(call);
  if (!transfer.is_fill()) {
    call.mover.copy(transfer.to, transfer.from, transfer.extent);
  } else if (const std::byte* pattern =
                 call.mover.to_read(transfer.from, {transfer.pattern_size})) {
    call.mover.fill(transfer.to, transfer.extent,
                    {reinterpret_cast<const char*>(pattern), transfer.pattern_size});
  }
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
  static constexpr Model kCopyOrFill{{}, {}, copy_or_fill};
  if (code::find_transfer_decoder(kernel)) return kCopyOrFill;
  const std::string sizes = code::argument_sizes(kernel);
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
  const std::string name =
      "HIP's kernel " + api::printable(kernel->name().substr(code::kHipBuiltinPrefix.size()));
  const Mover mover{runtime, &gpu, name};
  if (const std::byte* arguments =
          mover.to_read({address_of(packet.kernarg_address)}, {kernel->arguments_size})) {
    action(model, Call{{*kernel, reinterpret_cast<const char*>(arguments)}, mover});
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
