#include "core/analysis/work/work_text.h"

#include <fmt/format.h>
#include <hsarr/api/value.h>

#include <cmath>

#include "core/analysis/work/names.h"
#include "core/code/mangled_name.h"

namespace hsarr::analysis {
namespace {

// A log does not have an argument's type. Floats of everyday size make unlikely integers.
template <class Integer, class Float>
std::string number_text(std::string_view bytes) {
  const auto whole = api::load<Integer>(bytes);
  const auto real = api::load<Float>(bytes);
  if (std::abs(real) >= 1e-6 && std::abs(real) <= 1e9)
    return fmt::format("{} (or {}{})", whole, real, real == std::trunc(real) ? ".0" : "");
  return looks_like_a_pointer(whole) ? fmt::format("{:#x}", whole) : std::to_string(whole);
}

}  // namespace

std::string transfer_text(const code::Transfer& transfer, std::string_view pattern,
                          const std::string& to, const std::string& from) {
  const code::Box& extent = transfer.extent;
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
    constexpr size_t kLongestList = 240;
    if (offset >= arguments.size() || list.ends_with(", ...")) return;
    if (list.size() > kLongestList) return void(list += ", ...");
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

std::string kernel_text(std::string_view name) {
  return name.empty() ? "an unknown kernel" : api::printable(code::short_name(name));
}

std::string whole_kernel_text(std::string_view name) {
  return name.empty() ? kernel_text(name) : api::printable(code::demangled(name));
}

std::string place_text(const RecordedPointer& pointer) {
  if (const RecordedRegion* region = pointer.region()) {
    return name_within(region->name, pointer.address - region->base);
  }
  return pointer.address == 0 ? "null" : fmt::format("{:#x} (ordinary memory)", pointer.address);
}

std::string direction_of(const RecordedWork& work) {
  const auto side = [](const RecordedPointer& pointer) {
    return !pointer.inside || pointer.inside->is_on_host() ? "host" : "device";
  };
  return work.transfer->is_fill() ? fmt::format("fill {}", side(work.to))
                                  : fmt::format("{} to {}", side(work.from), side(work.to));
}

std::string value_text(std::string_view bytes) {
  constexpr size_t kLongestShown = 32;
  if (bytes.size() == sizeof(int32_t)) return number_text<int32_t, float>(bytes);
  if (bytes.size() <= sizeof(int64_t)) return number_text<int64_t, double>(bytes);
  return api::to_text(api::decode_array(api::Type::byte, bytes.substr(0, kLongestShown))) +
         (bytes.size() > kLongestShown ? "..." : "");
}

std::string work_text(const RecordedWork& work, const code::Kernel* layout) {
  if (work.transfer)
    return transfer_text(*work.transfer, work.arguments, place_text(work.to),
                         place_text(work.from));
  if (layout && layout->name() != work.kernel) layout = nullptr;
  return dispatch_text(work.kernel, work.packet, work.arguments, layout, [&](uint32_t offset) {
    if (work.resources.contains(offset)) return work.resources.at(offset).name;
    const auto found = work.pointers.find(offset);
    return found == work.pointers.end() ? std::string() : place_text(found->second);
  });
}

}  // namespace hsarr::analysis
