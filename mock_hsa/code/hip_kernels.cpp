// Host versions of the kernels that HIP dispatches by itself to copy, fill, write and wait.
//
// Releases of HIP give one name to kernels with different arguments, so each is known by its name
// and by the sizes of its arguments, as the code object's metadata has them. One that is not known
// is left to the interpreter.
#include <fmt/format.h>
#include <hsarr/api/value.h>

#include <algorithm>
#include <atomic>
#include <span>

#include "core/code/stream_words.h"
#include "mock_hsa/code/loader.h"
#include "mock_hsa/images/formats.h"
#include "mock_hsa/images/images.h"
#include "mock_hsa/memory/transfer.h"

namespace hsarr::mock {
namespace {

using Long4 = std::array<uint64_t, 4>;
using Int4 = std::array<uint32_t, 4>;

struct Call : code::KernelCall {
  // The array that an argument points at. Empty if it may not be read.
  template <class T>
  std::span<const T> array(size_t index, uint64_t count) const {
    const std::byte* bytes = mover.to_read({(*this)[index]}, {count * sizeof(T)});
    return {reinterpret_cast<const T*>(bytes), bytes ? count : 0};
  }

  Mover mover;
  const hsa_kernel_dispatch_packet_t& packet;
  uint64_t& progress;  // of a kernel that waits, kept from one look to the next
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

// (descriptors, ...), with one copy for each row of the grid.
void copy_batch(const Call& call) {
  struct Descriptor {
    uint64_t from, to, elements;
    uint32_t element_size, trailing_bytes;
  };
  for (const Descriptor& each : call.array<Descriptor>(0, call.packet.grid_size_y)) {
    call.mover.copy({each.to}, {each.from},
                    {each.elements * each.element_size + each.trailing_bytes});
  }
}

// A word of 4 or 8 bytes that a stream writes or waits for. The host may be using it at the same
// time.
struct StreamWord {
  // Calls `action` with an atomic reference to it. False if it may not be used.
  template <class Action>
  bool with(std::byte* word, const Action& action) const {
    if (word && size == 4) action(std::atomic_ref(*reinterpret_cast<uint32_t*>(word)));
    if (word && size == 8) action(std::atomic_ref(*reinterpret_cast<uint64_t*>(word)));
    return word != nullptr;
  }
  void write(uint64_t value) const {
    with(mover.to_write({address}, {size}), [&](auto word) { word = value; });
  }

  bool has_come(uint64_t value, uint64_t comparison, uint64_t mask) const {
    uint64_t now = 0;
    if (!with(mover.to_read({address}, {size}), [&](auto word) { now = word; })) return true;
    if (size == 4) std::tie(value, mask) = std::pair<uint32_t, uint32_t>(value, mask);
    const bool outcomes[] = {(now & mask) >= value, (now & mask) == value,
                             (now & mask & value) != 0, ((now | value) & mask) != mask};
    return comparison >= std::size(outcomes) || outcomes[comparison];
  }

  const Mover& mover;
  uint64_t address;
  uint64_t size;
};

StreamWord word_of(const Call& call, const code::StreamOperation& operation) {
  return {call.mover, operation.address, operation.size()};
}
void write_value(const Call& call) {
  const auto write = code::StreamOperation::of(call, code::StreamKernel::write);
  word_of(call, write).write(write.value);
}
bool value_has_come(const Call& call) {
  const auto wait = code::StreamOperation::of(call, code::StreamKernel::wait);
  return word_of(call, wait).has_come(wait.value, call[3], call[4]);
}

// It writes and waits in order, so that a wait may depend on an earlier write.
bool batch_has_finished(const Call& call) {
  const auto operations = call.array<code::StreamOperation>(0, call[1]);
  for (; call.progress < operations.size(); ++call.progress) {
    const code::StreamOperation& each = operations[call.progress];
    const StreamWord word = word_of(call, each);
    if (each.writes()) word.write(each.value);
    if (each.waits() && !word.has_come(each.value, each.comparison, UINT64_MAX)) return false;
  }
  return true;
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

// (image, the colour as floats, as integers and as unsigned integers, corner, size, which colour)
void fill_image(const Call& call) {
  const auto part = image_part(call, 0, 4, 5);
  if (!part) return;
  const auto colour = call.get<Int4>(1 + std::min<uint64_t>(call[6], 2));
  const auto& image = call.mover.runtime.objects.get<Image>(call[0]);
  call.mover.fill(part->rows, part->extent, encode_colour(image.format, colour.data()));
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
    {"copyBufferBatch", "8 4 4", copy_batch},
    {"fillImage", "8 16 16 16 16 16 4", fill_image},
    {"copyBufferToImage", "8 8 32 16 16 16 32", copy_to_image},
    {"copyImageToBuffer", "8 8 8 8 16 32 16 16 32", copy_from_image},
    {"copyImage", "8 8 16 16 16", copy_image},
    {"copyImage1DA", "8 8 16 16 16", copy_image},
    {"initHeap", "8 8 4 4", nothing_to_see},
    {"gwsInit", "4", nothing_to_see},
};

// Null if the kernel is not known.
const Model* model_of(const code::Kernel& kernel) {
  static constexpr Model kCopyOrFill{{}, {}, copy_or_fill};
  static constexpr Model kWrite{{}, {}, write_value};
  static constexpr Model kWait{{}, {}, nothing_to_see, value_has_come};
  static constexpr Model kBatch{{}, {}, nothing_to_see, batch_has_finished};
  if (code::find_transfer_decoder(kernel)) return &kCopyOrFill;
  const code::StreamKernel stream_kernel = code::stream_kernel_of(kernel);
  if (stream_kernel == code::StreamKernel::write) return &kWrite;
  if (stream_kernel == code::StreamKernel::wait) return &kWait;
  if (stream_kernel == code::StreamKernel::batch) return &kBatch;
  const std::string sizes = code::argument_sizes(kernel);
  const std::string_view name = kernel.name().substr(code::kHipBuiltinPrefix.size());
  for (const Model& model : kModels) {
    if (model.name == name && model.argument_sizes == sizes) return &model;
  }
  return nullptr;
}

const code::Kernel* builtin_of(Runtime& runtime, const hsa_kernel_dispatch_packet_t& packet) {
  const code::Kernel* kernel = runtime.part<Loader>().kernel_at(packet.kernel_object);
  return kernel && code::is_hip_builtin(kernel->name()) ? kernel : nullptr;
}

// Calls `action` if the kernel is still loaded, and its arguments can be read.
template <class Action>
void with_call(Runtime& runtime, const Agent& gpu, const hsa_kernel_dispatch_packet_t& packet,
               uint64_t& progress, const Action& action) {
  const code::Kernel* kernel = builtin_of(runtime, packet);
  if (!kernel) return;
  const std::string name =
      "HIP's kernel " + api::printable(kernel->name().substr(code::kHipBuiltinPrefix.size()));
  const Mover mover{runtime, &gpu, name};
  if (const std::byte* arguments =
          mover.to_read({address_of(packet.kernarg_address)}, {kernel->arguments_size})) {
    action(Call{{*kernel, reinterpret_cast<const char*>(arguments)}, mover, packet, progress});
  }
}

}  // namespace

bool add_builtin_effects(Task& task, Runtime& runtime, const Agent& gpu,
                         const hsa_kernel_dispatch_packet_t& packet) {
  const code::Kernel* kernel = builtin_of(runtime, packet);
  const Model* model = kernel ? model_of(*kernel) : nullptr;
  // Kernels that execute do use the heap.
  if (!model || (model->name == "initHeap" && runtime.settings().executes)) return false;
  task.effect = [&gpu, packet, model](Runtime& state) {
    uint64_t progress = 0;
    with_call(state, gpu, packet, progress, model->run);
  };
  if (!model->may_finish) return true;
  task.gate = [&runtime, &gpu, packet, model, progress = uint64_t{0}]() mutable {
    bool open = true;
    with_call(runtime, gpu, packet, progress,
              [&](const Call& call) { open = model->may_finish(call); });
    return open;
  };
  return true;
}

}  // namespace hsarr::mock
