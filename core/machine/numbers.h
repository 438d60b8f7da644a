// ROCm's names for what a machine holds, on every build. They hide the installed headers' own,
// which may be older than the machine.
#pragma once

#include "core/machine/machine.h"

namespace hsarr {

// NOLINTBEGIN(readability-identifier-naming): these are ROCm's names.
#define HSARR_ATTRIBUTE(domain, name, number, shape) constexpr uint32_t name = number;
#include <hsarr/api/attributes.def>
#undef HSARR_ATTRIBUTE
// NOLINTEND(readability-identifier-naming)

// The global flags of a pool or region.
constexpr uint32_t kKernarg = 1;
constexpr uint32_t kFineGrained = 2;
constexpr uint32_t kCoarseGrained = 4;
constexpr uint32_t kExtendedFineGrained = 8;

// In an agent's memory properties. ROCr takes the enumerator, 1, as the number of a bit.
constexpr uint8_t kApuProperty = 2;

constexpr uint64_t kKiB = 1024;
constexpr uint64_t kGroupMemory = 64 * kKiB;

}  // namespace hsarr
