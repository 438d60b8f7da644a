// Work, recorded and live, as divergence reports show it. Regions have the log's names.
#pragma once

#include "replayer/region_pairs.h"

namespace hsarr::replayer {

// Demangled, and safe to print.
std::string kernel_text(std::string_view name);

std::string place_text(const RecordedPointer& pointer);
std::string place_text(uint64_t live, const capture::DeviceMap& map, const RegionPairs& pairs);

// A number if the bytes are as many as one has, and otherwise hexadecimal digits.
std::string value_text(std::string_view bytes);

// One line. Without the kernel's `layout`, arguments are shown as words.
std::string work_text(const RecordedWork& work, const code::Kernel* layout);
std::string work_text(const capture::Work& work, const capture::DeviceMap& map,
                      const RegionPairs& pairs);

}  // namespace hsarr::replayer
