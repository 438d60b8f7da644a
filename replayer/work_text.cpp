#include "replayer/work_text.h"

#include <cxxabi.h>
#include <fmt/core.h>
#include <hsarr/api/value.h>

namespace hsarr::replayer {
namespace {

// Names the pointer at an offset in the arguments; empty if there is none.
using PointerNamer = std::function<std::string(uint32_t offset)>;

std::string within(const std::string& name, uint64_t offset) {
  return offset == 0 ? name : fmt::format("{}+{:#x}", name, offset);
}

std::string unknown_place(uint64_t address) {
  return address == 0 ? "null" : fmt::format("{:#x} (ordinary memory)", address);
}

std::string transfer_text(const code::Transfer& transfer, std::string_view pattern,
                          const std::string& to, const std::string& from) {
  const code::Extent& extent = transfer.extent;
  const std::string size =
      extent.height == 1 && extent.depth == 1
          ? std::to_string(extent.width)
          : fmt::format("{} x {} x {}", extent.width, extent.height, extent.depth);
  return transfer.is_fill()
             ? fmt::format("fill {} bytes of {} with {}", size, to, value_text(pattern))
             : fmt::format("copy {} bytes from {} to {}", size, from, to);
}

std::string dispatch_text(std::string_view name, const hsa_kernel_dispatch_packet_t& packet,
                          std::string_view arguments, const code::Kernel* layout,
                          const PointerNamer& pointer_at) {
  std::string list;
  const auto add = [&](uint32_t offset, uint32_t size) {
    if (offset >= arguments.size()) return;
    const std::string pointer = size == sizeof(Word) ? pointer_at(offset) : "";
    list += (list.empty() ? "" : ", ") +
            (pointer.empty() ? value_text(arguments.substr(offset, size)) : pointer);
  };
  if (layout && layout->has_metadata) {
    for (const code::Argument& argument : layout->arguments) {
      if (!argument.is_hidden()) add(argument.offset, argument.size);
    }
  } else {
    for (uint32_t offset = 0; offset < arguments.size(); offset += sizeof(Word))
      add(offset, sizeof(Word));
  }
  return fmt::format("dispatch {}, grid {}x{}x{}, workgroup {}x{}x{}, arguments ({})",
                     kernel_text(name), packet.grid_size_x, packet.grid_size_y, packet.grid_size_z,
                     packet.workgroup_size_x, packet.workgroup_size_y, packet.workgroup_size_z,
                     list);
}

}  // namespace

std::string kernel_text(std::string_view name) {
  if (name.empty()) return "an unknown kernel";
  const std::unique_ptr<char, void (*)(void*)> demangled(
      name.starts_with("_Z")
          ? abi::__cxa_demangle(std::string(name).c_str(), nullptr, nullptr, nullptr)
          : nullptr,
      std::free);
  return api::printable(demangled ? demangled.get() : name);
}

std::string place_text(const RecordedPointer& pointer) {
  const RecordedRegion* region = pointer.region();
  return region ? within(region->name, pointer.address - region->base)
                : unknown_place(pointer.address);
}

std::string place_text(uint64_t live, const capture::DeviceMap& map, const RegionPairs& pairs) {
  const capture::RegionPtr region = map.regions().find_near(live);
  if (!region) return unknown_place(live);
  const RecordedRegion* recorded = pairs.of(region.get());
  return within(recorded ? recorded->name
                : region->kind() == capture::RegionKind::locked
                    ? "locked memory"
                    : fmt::format("a new allocation of {} bytes", region->size()),
                live - region->base);
}

std::string value_text(std::string_view bytes) {
  constexpr size_t kLongestShown = 32;
  if (bytes.size() == sizeof(int32_t)) return std::to_string(api::load<int32_t>(bytes));
  if (bytes.size() <= sizeof(int64_t)) return std::to_string(api::load<int64_t>(bytes));
  return api::to_text(api::decode_array(api::Type::byte, bytes.substr(0, kLongestShown))) +
         (bytes.size() > kLongestShown ? "..." : "");
}

std::string work_text(const RecordedWork& work, const code::Kernel* layout) {
  if (work.transfer)
    return transfer_text(*work.transfer, work.arguments, place_text(work.to),
                         place_text(work.from));
  if (layout && layout->name() != work.kernel) layout = nullptr;
  return dispatch_text(work.kernel, work.packet, work.arguments, layout, [&](uint32_t offset) {
    const auto found = work.pointers.find(offset);
    return found == work.pointers.end() ? "" : place_text(found->second);
  });
}

std::string work_text(const capture::Work& work, const capture::DeviceMap& map,
                      const RegionPairs& pairs) {
  if (work.transfer) {
    return transfer_text(*work.transfer, work.arguments,
                         place_text(work.transfer->to.address, map, pairs),
                         place_text(work.transfer->from.address, map, pairs));
  }
  const code::Kernel* layout = work.kernel ? &work.kernel->kernel : nullptr;
  return dispatch_text(
      layout ? layout->name() : "", work.packet, work.arguments, layout, [&](uint32_t offset) {
        const Word word = api::load<Word>(std::string_view(work.arguments).substr(offset));
        return map.regions().find_near(word) ? place_text(word, map, pairs) : "";
      });
}

}  // namespace hsarr::replayer
