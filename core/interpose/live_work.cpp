#include "core/interpose/live_work.h"

#include <fmt/core.h>

namespace hsarr::interpose {
namespace {

constexpr size_t kLargestArguments = 1 << 16;

// What lies between and after the visible arguments is left over from earlier launches.
std::string visible_arguments(const code::Kernel& kernel, const std::string& all,
                              std::string& gap) {
  if (!kernel.has_metadata) return all;
  std::string visible;
  for (const code::Argument& argument : kernel.arguments) {
    const std::string_view bytes = std::string_view(all).substr(argument.offset, argument.size);
    if (!argument.is_hidden()) {
      visible.resize(std::max<size_t>(visible.size(), argument.offset + argument.size));
      visible.replace(argument.offset, argument.size, bytes);
    }
    const bool can_print = argument.value_kind == "hidden_hostcall_buffer" ||
                           argument.value_kind == "hidden_printf_buffer";
    if (can_print && api::load<Word>(bytes) != 0 && !code::is_hip_builtin(kernel.name())) {
      gap = fmt::format(
          "kernel {} can call the host, as printf does, and such calls are not recorded",
          kernel.name());
    }
  }
  return visible;
}

code::Rows corner_of(Word pitched_pointer, Word offset) {
  const auto& pointer = *api::from_word<const hsa_pitched_ptr_t*>(pitched_pointer);
  const auto& corner = *api::from_word<const hsa_dim3_t*>(offset);
  return code::Rows{api::to_word(pointer.base), pointer.pitch, pointer.slice}.from(
      corner.x, corner.y, corner.z);
}

}  // namespace

Work describe_dispatch(const model::RungPacket& packet, const DeviceMap& map) {
  Work work{api::load<hsa_kernel_dispatch_packet_t>(api::bytes_of(packet.bytes))};
  work.completion_signal = work.packet.completion_signal.handle;
  work.kernel = map.kernel_at(work.packet.kernel_object);
  if (!work.kernel) {
    if (work.packet.kernel_object != 0)
      work.gap = "a kernel is in no code object that could be read";
    return work;
  }
  const code::Kernel& kernel = work.kernel->kernel;
  const size_t size = kernel.has_metadata ? kernel.arguments_size : kernel.kernarg_size;
  std::string all(std::min(size, kLargestArguments), '\0');
  if (size > kLargestArguments ||
      (size > 0 && !map.read(api::to_word(work.packet.kernarg_address), all.data(), size))) {
    work.gap = fmt::format("the arguments of kernel {} could not be read", kernel.name());
    return work;
  }
  if (auto* decode = code::find_transfer_decoder(kernel))
    work.transfer = decode({kernel, all.data()});
  (work.transfer ? work.transfer_arguments : work.arguments) =
      visible_arguments(kernel, all, work.gap);
  if (work.transfer && work.transfer->is_fill()) {
    work.arguments.resize(std::min(work.transfer->pattern_size, kLargestArguments));
    map.read(work.transfer->from.address, work.arguments.data(), work.arguments.size());
  }
  return work;
}

std::optional<Work> describe_transfer(Function function, const Word* args) {
  Work work;
  if (const auto signal = api::info(function).find_param("completion_signal")) {
    work.completion_signal = args[*signal];
    if (work.completion_signal == 0) return std::nullopt;
  }
  if (function == Function::hsa_memory_copy) {
    work.transfer = {{args[0]}, {args[1]}, {args[2]}};
  } else if (function == Function::hsa_amd_memory_fill) {
    work.transfer = {{args[0]}, {}, {args[2] * sizeof(uint32_t)}, sizeof(uint32_t)};
    work.arguments = api::bytes_of(static_cast<uint32_t>(args[1]));
  } else if (function != Function::hsa_amd_memory_async_copy_rect) {
    work.transfer = {{args[0]}, {args[2]}, {args[4]}};
  } else if (args[0] != 0 && args[1] != 0 && args[2] != 0 && args[3] != 0 && args[4] != 0) {
    const auto& range = *api::from_word<const hsa_dim3_t*>(args[4]);
    work.transfer = {
        corner_of(args[0], args[1]), corner_of(args[2], args[3]), {range.x, range.y, range.z}};
  }
  if (!work.transfer || work.transfer->to.span(work.transfer->extent) == 0) return std::nullopt;
  return work;
}

std::optional<uint64_t> digest_of(const code::Rows& rows, const code::Box& extent,
                                  const DeviceMap& map,
                                  const std::function<void(std::string_view)>& visit) {
  const RegionPtr region = map.regions().find(rows.address);
  if (region && !region->holds(rows.address, rows.span(extent))) return std::nullopt;
  std::optional<uint64_t> digest = 0;
  std::string buffer;
  model::for_each_stretch(rows, extent, [&](uint64_t offset, uint64_t size) {
    if (!digest) return;
    buffer.resize(size);
    if (!map.read(rows.address + offset, buffer.data(), size)) return digest.reset();
    digest = *digest * 31 + log::hash_of(buffer).low;
    if (visit) visit(buffer);
  });
  return digest;
}

}  // namespace hsarr::interpose
