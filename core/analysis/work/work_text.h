// Work as reports show it. Regions have the log's names.
#pragma once

#include <functional>

#include "core/analysis/work/recorded_work.h"

namespace hsarr::analysis {

// Both are demangled, and safe to print. The first is shortened, so two kernels may share it.
std::string kernel_text(std::string_view name);
std::string whole_kernel_text(std::string_view name);

// A number if the bytes are as many as one has, and otherwise hexadecimal digits.
std::string value_text(std::string_view bytes);

std::string place_text(const RecordedPointer& pointer);

// Of a transfer: `host to device`, `fill host`.
std::string direction_of(const RecordedWork& work);

// One line. Without the kernel's `layout`, arguments are shown as words.
std::string work_text(const RecordedWork& work, const code::Kernel* layout);

// The same from its parts, for work that is not in a log. A PointerNamer names the pointer at an
// offset in the arguments, and gives nothing if there is none.
using PointerNamer = std::function<std::string(uint32_t offset)>;
std::string dispatch_text(std::string_view name, const hsa_kernel_dispatch_packet_t& packet,
                          std::string_view arguments, const code::Kernel* layout,
                          const PointerNamer& pointer_at);
std::string transfer_text(const code::Transfer& transfer, std::string_view pattern,
                          const std::string& to, const std::string& from);

}  // namespace hsarr::analysis
