#include "core/interpose/live_work.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/code/mangled_name.h"
#include "core/code/module.h"
#include "core/interpose/image_transfer.h"
#include "core/model/batch_copy.h"

namespace hsarr::interpose {
namespace {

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
          code::short_name(kernel.name()));
    }
  }
  return visible;
}

constexpr std::string_view kBoxParams[] = {"dst", "dst_offset", "src", "src_offset", "range"};

code::Rows corner_of(Word pitched_pointer, Word offset) {
  const auto& pointer = *api::from_word<const hsa_pitched_ptr_t*>(pitched_pointer);
  const auto& corner = *api::from_word<const hsa_dim3_t*>(offset);
  return code::Rows{api::to_word(pointer.base), pointer.pitch, pointer.slice}.from(
      corner.x, corner.y, corner.z);
}

std::vector<Work> describe_batch(const api::Args& args) {
  using model::CopyOperation;
  std::vector<Work> works;
  if (args["copy_ops"] == 0) return works;
  for (const CopyOperation& operation :
       std::span(args.get<const CopyOperation*>("copy_ops"), args.get<uint32_t>("num_copy_ops"))) {
    const std::vector<CopyOperation::Entry> entries = operation.entries();
    for (const CopyOperation::Entry& entry : entries) {
      Work& work = works.emplace_back();
      work.transfer = {{entry.destination}, {entry.source}, {entry.size}};
      if (operation.type > CopyOperation::Type::broadcast) {
        work.gap =
            "a batch of copies swapped or followed pointers, and what it wrote is not recorded";
        work.transfer->extent.height = 0;
      }
    }
    if (!entries.empty()) works.back().completion_signal = operation.completion_signal.handle;
  }
  return works;
}

}  // namespace

Work describe_dispatch(const model::RungPacket& packet, const DeviceMap& map) {
  Work work;
  work.packet = api::load<hsa_kernel_dispatch_packet_t>(api::bytes_of(packet.bytes));
  work.completion_signal = work.packet.completion_signal.handle;
  work.kernel = map.kernel_at(work.packet.kernel_object);
  if (!work.kernel) {
    if (work.packet.kernel_object != 0)
      work.gap = "a kernel is in no code object that could be read";
    return work;
  }
  const code::Kernel& kernel = work.kernel->kernel;
  const size_t size = kernel.has_metadata ? kernel.arguments_size : kernel.kernarg_size;
  if (size == 0) return work;
  std::string all(std::min(size, code::kMaxArgumentsSize), '\0');
  if (size > code::kMaxArgumentsSize ||
      !map.read(api::to_word(work.packet.kernarg_address), all.data(), size)) {
    work.gap = fmt::format("the arguments of kernel {} could not be read",
                           code::short_name(kernel.name()));
    return work;
  }
  if (auto* decode = code::find_transfer_decoder(kernel))
    work.transfer = decode({kernel, all.data()});
  describe_image_transfer({kernel, all.data()}, map.resources(), work);
  (work.transfer ? work.transfer_arguments : work.arguments) =
      visible_arguments(kernel, all, work.gap);
  if (!work.transfer) work.resources = map.resources().named_in(work.arguments);
  if (work.transfer && work.transfer->is_fill()) {
    work.arguments.resize(std::min(work.transfer->pattern_size, code::kMaxArgumentsSize));
    map.read(work.transfer->from.address, work.arguments.data(), work.arguments.size());
  }
  work.all_arguments = std::move(all);
  return work;
}

std::vector<code::StreamOperation> words_written_by(const Work& work, const DeviceMap& map) {
  std::vector<code::StreamOperation> writes;
  if (!work.kernel || work.all_arguments.empty()) return writes;
  const code::KernelCall call{work.kernel->kernel, work.all_arguments.data()};
  const code::StreamKernel kind = code::stream_kernel_of(call.kernel);
  if (kind == code::StreamKernel::write) writes.push_back(code::StreamOperation::of(call, kind));
  for (uint64_t i = 0; kind == code::StreamKernel::batch && i < call[1]; ++i) {
    code::StreamOperation each{};
    if (!map.read(call[0] + i * sizeof each, reinterpret_cast<char*>(&each), sizeof each)) break;
    if (each.writes()) writes.push_back(each);
  }
  return writes;
}

std::vector<Work> describe_transfers(Function function, const Word* words) {
  const api::Args args(function, words);
  if (args.has("copy_ops")) return describe_batch(args);
  std::vector<Work> works(1);
  Work& work = works.front();
  if (args.has("completion_signal")) work.completion_signal = args["completion_signal"];
  if (function == Function::hsa_amd_memory_fill) {
    work.transfer = {{args["ptr"]}, {}, {args["count"] * sizeof(uint32_t)}, sizeof(uint32_t)};
    work.arguments = api::bytes_of(args.get<uint32_t>("value"));
  } else if (args.has("size")) {
    work.transfer = {{args["dst"]}, {args["src"]}, {args["size"]}};
  } else if (args.has("range") &&
             std::ranges::none_of(kBoxParams, [&](auto name) { return args[name] == 0; })) {
    const auto& range = *args.get<const hsa_dim3_t*>("range");
    work.transfer = {corner_of(args["dst"], args["dst_offset"]),
                     corner_of(args["src"], args["src_offset"]),
                     {range.x, range.y, range.z}};
  }
  const bool needs_signal = api::info(function).does(api::Effect::copies);
  std::erase_if(works, [&](const Work& one) {
    return !one.transfer || one.transfer->to.span(one.transfer->extent) == 0 ||
           (needs_signal && one.completion_signal == 0);
  });
  return works;
}

std::optional<Work> describe_cpu_copy(void* to, const void* from, size_t size,
                                      const DeviceMap& map) {
  const auto is_on_device = [&](const void* address) {
    const RegionPtr& region = map.regions().find(api::to_word(address));
    return region && region->is_in_device_memory && region->holds(api::to_word(address), size);
  };
  if (!is_on_device(to) && !is_on_device(from)) return std::nullopt;
  std::optional<Work> work(std::in_place);
  work->transfer = {{api::to_word(to)}, {api::to_word(from)}, {size}};
  return work;
}

uint64_t digest_with(uint64_t digest, std::string_view stretch) {
  return digest * 31 + log::hash_of(stretch).low;
}

std::optional<uint64_t> digest_of(const code::Rows& rows, const code::Box& extent,
                                  const DeviceMap& map,
                                  const std::function<void(std::string_view)>& visit) {
  const RegionPtr& region = map.regions().find(rows.address);
  if (region && !region->holds(rows.address, rows.span(extent))) return std::nullopt;
  std::optional<uint64_t> digest = 0;
  std::string buffer;
  model::for_each_stretch(rows, extent, [&](uint64_t offset, uint64_t size) {
    if (!digest) return;
    const bool is_in_place = region && region->is_on_host();
    if (!is_in_place) buffer.resize(size);
    const std::optional<std::string_view> bytes =
        is_in_place ? DeviceMap::view(*region, rows.address + offset - region->base, size, buffer)
        : map.read(rows.address + offset, buffer.data(), size)
            ? std::optional<std::string_view>(buffer)
            : std::nullopt;
    if (!bytes) return digest.reset();
    digest = digest_with(*digest, *bytes);
    if (visit) visit(*bytes);
  });
  return digest;
}

std::optional<uint64_t> digest_of_variables(const LoadedKernel& loaded, const DeviceMap& map) {
  // Larger ones are tables, which would be read over the bus at every launch.
  constexpr uint64_t kLargestVariable = 64 << 10;
  std::optional<uint64_t> digest;
  for (const code::Definition* variable : loaded.code->module()->variables_of(loaded.kernel)) {
    if (variable->size > kLargestVariable) continue;
    const auto own = digest_of({loaded.code->base + variable->address}, {variable->size}, map);
    if (!own) return std::nullopt;
    digest = digest.value_or(0) * 31 + *own;
  }
  return digest;
}

}  // namespace hsarr::interpose
