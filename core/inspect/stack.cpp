#include "core/inspect/stack.h"

#include <link.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <climits>
#include <span>

namespace hsarr::inspect {
namespace {

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view one) { return name.starts_with(one); });
}

std::string_view path_of_program() {
  static constinit std::array<char, PATH_MAX> path{};
  if (path[0] == '\0' && readlink("/proc/self/exe", path.data(), path.size() - 1) < 0) return "?";
  return path.data();
}

int find_place(dl_phdr_info* library, size_t /*size*/, void* wanted) {
  Place& place = *static_cast<Place*>(wanted);
  const uint64_t address = place.address - library->dlpi_addr;
  for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || address - segment.p_vaddr >= segment.p_memsz) continue;
    place = {*library->dlpi_name != '\0' ? library->dlpi_name : path_of_program(), address};
    return 1;
  }
  return 0;
}

}  // namespace

Place Place::of(uintptr_t address) {
  Place place{.address = address};
  return dl_iterate_phdr(find_place, &place) != 0 ? place : Place{};
}

void capture(Stack& stack) {
  stack.fill(0);
  std::span<uintptr_t> room = stack;
  const auto add = [](_Unwind_Context* frame, void* data) {
    auto& rest = *static_cast<std::span<uintptr_t>*>(data);
    int is_interrupted = 0;
    const uintptr_t code = _Unwind_GetIPInfo(frame, &is_interrupted);
    if (code == 0) return _URC_END_OF_STACK;
    rest.front() = is_interrupted != 0 ? code : code - 1;
    rest = rest.subspan(1);
    return rest.empty() ? _URC_END_OF_STACK : _URC_NO_REASON;
  };
  _Unwind_Backtrace(add, &room);
}

// Not the example tools, whose names begin alike.
bool is_hsarrs_library(std::string_view name) {
  constexpr std::string_view kStart = "libhsarr-";
  return name.starts_with(kStart) &&
         starts_with_any(name.substr(kStart.size()),
                         {"chooser", "kit", "layer", "recorder", "replayer", "simulator", "standin",
                          "system", "turns"});
}

bool is_sanitizer(std::string_view name) {
  return starts_with_any(name, {"libasan.", "libtsan.", "liblsan.", "libclang_rt."});
}

bool is_users(const Place& place) {
  const std::string_view name = place.library.substr(place.library.rfind('/') + 1);
  return !name.empty() && !is_hsarrs_library(name) && !is_sanitizer(name) &&
         !starts_with_any(name, {"libc.so", "libpthread.so", "ld-", "libstdc++.so", "libgcc_s.so",
                                 "libhsa-runtime64.so"});
}

}  // namespace hsarr::inspect
