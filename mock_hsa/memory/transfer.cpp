#include "mock_hsa/memory/transfer.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace hsarr::mock {
namespace {

// An engine is busy while the work that holds its token exists.
struct HostEngines : Part {
  std::vector<std::weak_ptr<bool>> tokens;
};

// From the first byte to the end of the last row, or the largest number if that is further.
uint64_t span_of(const Rows& rows, const Extent& extent) {
  if (extent.width == 0 || extent.height == 0 || extent.depth == 0) return 0;
  uint64_t down = 0;
  uint64_t back = 0;
  uint64_t span = 0;
  const bool overflows = __builtin_mul_overflow(extent.height - 1, rows.row_pitch, &down) ||
                         __builtin_mul_overflow(extent.depth - 1, rows.slice_pitch, &back) ||
                         __builtin_add_overflow(down, back, &span) ||
                         __builtin_add_overflow(span, extent.width, &span);
  return overflows ? UINT64_MAX : span;
}

bool exists(uint64_t address) {
  char byte = 0;
  return try_read(address, &byte, 1);
}

template <class Action>
void for_each_row(const Extent& extent, const Action& action) {
  if (extent.width == 0) return;
  for (uint64_t slice = 0; slice < extent.depth; ++slice) {
    for (uint64_t row = 0; row < extent.height; ++row) action(row, slice);
  }
}

}  // namespace

bool Mover::may(hsa_access_permission_t access, const Rows& rows, const Extent& extent) const {
  const uint64_t size = span_of(rows, extent);
  if (size == 0) return true;
  const auto complain = [&](Misuse::Kind kind, const std::string& problem, bool survives) {
    const std::string where = runtime.objects.describe(api::Type::address, rows.address);
    const char* verb = access == HSA_ACCESS_PERMISSION_RO ? "reads" : "writes";
    note_misuse(runtime,
                {kind, fmt::format("{} {} {} bytes at {}{}", name, verb, size, where, problem)},
                survives);
    return survives;
  };

  auto& memory = runtime.part<Memory>();
  const auto overrun = [&](uint64_t end) {
    return complain(Misuse::Kind::fatal,
                    fmt::format(", where only {} are left", end - rows.address), false);
  };
  const DeviceView* view = memory.view_at(rows.address);
  if (view && size > view->handle() + view->size - rows.address)
    return overrun(view->handle() + view->size);
  Allocation* allocation = memory.allocation_at(rows.address);
  if (!allocation) {
    const uint64_t host = memory.host_address(rows.address);
    if (size <= UINT64_MAX - host && exists(host) && exists(host + size - 1)) return true;
    const bool known = !runtime.objects.name_of(api::Type::address, rows.address).empty();
    if (!known && gpu && has_system_event_handler(runtime)) {
      post_memory_fault(
          runtime, *gpu, rows.address / kPageSize * kPageSize,
          HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT,
          fmt::format("{} touches {:#x}, where there is no memory", name, rows.address));
      return false;
    }
    return complain(known ? Misuse::Kind::use_after_destroy : Misuse::Kind::fatal,
                    known ? "" : ", where there is no memory", false);
  }
  for (;;) {
    const bool allowed =
        !gpu || (allocation->open_to(*gpu) && (allocation->rights[gpu->index] & access));
    if (!allowed && !std::exchange(allocation->rights_reported, true)) {
      complain(
          Misuse::Kind::fatal,
          fmt::format(", which {} has not been allowed to do, so a GPU may fault", gpu->name()),
          true);
    }
    const uint64_t end = allocation->base() + allocation->extent;
    if (size <= end - rows.address) return true;
    // Only mappings join up.
    const bool joins = allocation->origin == Allocation::Origin::mapping;
    allocation = memory.allocation_at(end);
    if (!joins || !allocation || allocation->origin != Allocation::Origin::mapping) {
      return overrun(end);
    }
  }
}

std::byte* Mover::to_read(const Rows& rows, const Extent& extent) const {
  if (!may(HSA_ACCESS_PERMISSION_RO, rows, extent)) return nullptr;
  return pointer_to(runtime.part<Memory>().host_address(rows.address));
}

std::byte* Mover::to_write(const Rows& rows, const Extent& extent) const {
  if (!may(HSA_ACCESS_PERMISSION_WO, rows, extent)) return nullptr;
  return pointer_to(runtime.part<Memory>().host_address(rows.address));
}

bool Mover::copy(const Rows& to, const Rows& from, const Extent& extent) const {
  const std::byte* source = to_read(from, extent);
  std::byte* target = source ? to_write(to, extent) : nullptr;
  if (!target) return false;
  for_each_row(extent, [&](uint64_t row, uint64_t slice) {
    std::memmove(target + to.offset(row, slice), source + from.offset(row, slice), extent.width);
  });
  return true;
}

bool Mover::fill(const Rows& to, const Extent& extent, std::string_view pattern) const {
  std::byte* target = to_write(to, extent);
  if (!target) return false;
  std::string block(pattern);
  while (block.size() < std::min<uint64_t>(extent.width, kPageSize)) block += block;
  for_each_row(extent, [&](uint64_t row, uint64_t slice) {
    std::byte* start = target + to.offset(row, slice);
    for (uint64_t done = 0; done < extent.width; done += block.size()) {
      const size_t size = std::min<uint64_t>(block.size(), extent.width - done);
      // Programs clear far more than they use, and a page that is only read stays unbacked.
      if (std::memcmp(start + done, block.data(), size) != 0) {
        std::memcpy(start + done, block.data(), size);
      }
    }
  });
  return true;
}

std::string host_engine(Runtime& runtime, Work& work) {
  auto& tokens = runtime.part<HostEngines>().tokens;
  auto idle = std::find_if(tokens.begin(), tokens.end(), [](auto& one) { return one.expired(); });
  if (idle == tokens.end()) idle = tokens.emplace(idle);
  const auto token = std::make_shared<bool>();
  *idle = token;
  work.effect = [token, effect = std::move(work.effect)](Runtime& state) {
    if (effect) effect(state);
  };
  return fmt::format("host{}", idle - tokens.begin());
}

}  // namespace hsarr::mock
