// ISA names, from the flags of an ELF header, and which of them run where.
#include <algorithm>

#include "core/code/parts.h"

namespace hsarr::code {
namespace {

constexpr std::string_view kTriple = "amdgcn-amd-amdhsa--";

enum Features : uint8_t { kNeither = 0, kXnack = 1, kSramecc = 2, kBoth = 3 };

struct Processor {
  uint8_t number;  // the low byte of the flags
  std::string_view name;
  Features features = kNeither;
  std::string_view family;  // the generic target whose code it also runs
};

constexpr std::string_view kGfx9 = "gfx9-generic";
constexpr std::string_view kGfx94 = "gfx9-4-generic";
constexpr std::string_view kGfx101 = "gfx10-1-generic";
constexpr std::string_view kGfx103 = "gfx10-3-generic";
constexpr std::string_view kGfx11 = "gfx11-generic";
constexpr std::string_view kGfx12 = "gfx12-generic";

// clang-format off
constexpr Processor kProcessors[] = {
    {0x22, "gfx700"}, {0x23, "gfx701"}, {0x24, "gfx702"}, {0x28, "gfx801", kXnack},
    {0x29, "gfx802"}, {0x2a, "gfx803"}, {0x3c, "gfx805"}, {0x2b, "gfx810", kXnack},
    {0x2c, "gfx900", kXnack, kGfx9}, {0x2d, "gfx902", kXnack, kGfx9},
    {0x2e, "gfx904", kXnack, kGfx9}, {0x2f, "gfx906", kBoth, kGfx9},
    {0x31, "gfx909", kXnack, kGfx9}, {0x32, "gfx90c", kXnack, kGfx9},
    {0x30, "gfx908", kBoth}, {0x3f, "gfx90a", kBoth}, {0x40, "gfx940", kBoth},
    {0x4b, "gfx941", kBoth}, {0x4c, "gfx942", kBoth, kGfx94}, {0x4f, "gfx950", kBoth, kGfx94},
    {0x33, "gfx1010", kXnack, kGfx101}, {0x34, "gfx1011", kXnack, kGfx101},
    {0x35, "gfx1012", kXnack, kGfx101}, {0x42, "gfx1013", kXnack, kGfx101},
    {0x36, "gfx1030", kNeither, kGfx103}, {0x37, "gfx1031", kNeither, kGfx103},
    {0x38, "gfx1032", kNeither, kGfx103}, {0x39, "gfx1033", kNeither, kGfx103},
    {0x3e, "gfx1034", kNeither, kGfx103}, {0x3d, "gfx1035", kNeither, kGfx103},
    {0x45, "gfx1036", kNeither, kGfx103},
    {0x41, "gfx1100", kNeither, kGfx11}, {0x46, "gfx1101", kNeither, kGfx11},
    {0x47, "gfx1102", kNeither, kGfx11}, {0x44, "gfx1103", kNeither, kGfx11},
    {0x43, "gfx1150", kNeither, kGfx11}, {0x4a, "gfx1151", kNeither, kGfx11},
    {0x55, "gfx1152", kNeither, kGfx11}, {0x58, "gfx1153", kNeither, kGfx11},
    {0x48, "gfx1200", kNeither, kGfx12}, {0x4e, "gfx1201", kNeither, kGfx12},
    {0x51, kGfx9, kXnack}, {0x5f, kGfx94, kBoth}, {0x52, kGfx101, kXnack},
    {0x53, kGfx103}, {0x54, kGfx11}, {0x59, kGfx12},
};
// clang-format on

// Version 3 has one bit for a feature. Later ones have two: unsupported, either, off, on.
std::string feature(const char* name, uint32_t setting) {
  if (setting < 2) return "";
  return std::string(":") + name + (setting == 2 ? '-' : '+');
}

std::string_view processor_of(std::string_view isa) {
  if (isa.starts_with(kTriple)) isa.remove_prefix(kTriple.size());
  return isa.substr(0, isa.find(':'));
}

}  // namespace

std::string isa_name(uint32_t version, uint32_t flags) {
  const auto* processor =
      std::find_if(std::begin(kProcessors), std::end(kProcessors),
                   [&](const auto& one) { return one.number == (flags & 0xff); });
  require(processor != std::end(kProcessors), "it is for a processor that hsarr does not know");
  uint32_t xnack = flags >> 8 & 3;
  uint32_t sramecc = flags >> 10 & 3;
  if (version == 3) {
    xnack = (processor->features & kXnack) != 0 ? 2 + (flags >> 8 & 1) : 0;
    sramecc = (processor->features & kSramecc) != 0 ? 2 + (flags >> 9 & 1) : 0;
  }
  return std::string(kTriple).append(processor->name) + feature("sramecc", sramecc) +
         feature("xnack", xnack);
}

uint32_t elf_flags_for(std::string_view agent_isa) {
  for (const Processor& processor : kProcessors) {
    if (processor.name != processor_of(agent_isa)) continue;
    return processor.number | ((processor.features & kXnack) != 0 ? 1U << 8 : 0) |
           ((processor.features & kSramecc) != 0 ? 1U << 10 : 0);
  }
  return 0;
}

bool runs_on(std::string_view code_isa, std::string_view agent_isa) {
  const std::string_view wanted = processor_of(code_isa);
  const std::string_view present = processor_of(agent_isa);
  const auto in_family = [&](const auto& one) {
    return one.name == present && one.family == wanted;
  };
  if (wanted != present &&
      std::none_of(std::begin(kProcessors), std::end(kProcessors), in_family)) {
    return false;
  }
  constexpr std::string_view kSettings[] = {":sramecc+", ":sramecc-", ":xnack+", ":xnack-"};
  return std::all_of(std::begin(kSettings), std::end(kSettings), [&](std::string_view setting) {
    return code_isa.find(setting) == std::string_view::npos ||
           agent_isa.find(setting) != std::string_view::npos;
  });
}

}  // namespace hsarr::code
