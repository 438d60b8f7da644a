#include "core/gpu/interpreter/failure.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace hsarr::gpu {

std::string Failure::describe(std::string_view kernel) const {
  std::string text = fmt::format("kernel {}", kernel);
  if (!words.empty()) {
    text += fmt::format("{:+#x} ({}{}{:08x})", offset, instruction, instruction.empty() ? "" : ", ",
                        fmt::join(words, " "));
  }
  if (kind == Kind::unsupported) {
    return fmt::format("{} {}. hsarr cannot execute it, and skips nothing.", text, what);
  }
  if (!words.empty()) {
    text +=
        fmt::format(", {}wave {} in workgroup ({}),", lane ? fmt::format("lane {} of ", *lane) : "",
                    wave, fmt::join(workgroup, ", "));
  }
  return text + " " + what;
}

void NearestAllocation::consider(uint64_t other_base, uint64_t other_size) {
  const uint64_t end = other_base + other_size;
  const uint64_t away =
      address < other_base ? other_base - address : address - std::min(address, end);
  if (away < distance) *this = {address, other_base, other_size, away};
}

std::string NearestAllocation::describe(std::string_view name) const {
  if (size == 0) return "Nothing is allocated.";
  return fmt::format("That is {} bytes {} the nearest allocation, {}, which has {} bytes at {:#x}.",
                     distance, address < base ? "before" : "past the end of", name, size, base);
}

void unsupported(std::string_view what) {
  throw Failure{Failure::Kind::unsupported, std::string(what)};
}

}  // namespace hsarr::gpu
