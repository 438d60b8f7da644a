#include "mock_hsa/memory/transfer.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "mock_hsa/confinement.h"

namespace hsarr::mock {
namespace {

// An engine is busy while the work that holds its token exists.
struct HostEngines : Part {
  std::vector<std::weak_ptr<bool>> tokens;
};

std::atomic<uint64_t> confinement_start = 0;
std::atomic<uint64_t> confinement_size = UINT64_MAX;

bool exists(uint64_t address) {
  char byte = 0;
  return try_read(address, &byte, 1);
}

template <class Action>
void for_each_row(const Box& extent, const Action& action) {
  if (extent.width == 0) return;
  for (uint64_t slice = 0; slice < extent.depth; ++slice) {
    for (uint64_t row = 0; row < extent.height; ++row) action(row, slice);
  }
}

}  // namespace

void confine_to(uint64_t address, uint64_t size) {
  confinement_start = address;
  confinement_size = size;
}

bool is_in_confinement(uint64_t address, uint64_t size) {
  const uint64_t offset = address - confinement_start;
  return offset <= confinement_size && size <= confinement_size - offset;
}

bool with_own_memory(uint64_t address, uint64_t size, const std::function<void(char*)>& use) {
  const Locked runtime(kOpenOrNot);
  if (!runtime->is_open()) return false;
  const auto& memory = runtime->part<Memory>();
  const uint64_t host = memory.host_address(address);
  uint64_t end = host;
  while (const Allocation* next = end - host < size ? memory.allocation_at(end) : nullptr) {
    end = next->base() + next->extent;
  }
  if (end - host < size && !memory.is_ordinary_reservation(host, size) &&
      !is_in_confinement(host, size)) {
    return false;
  }
  use(api::from_word<char*>(host));
  return true;
}

bool Mover::may(hsa_access_permission_t access, const Rows& rows, const Box& extent) const {
  const uint64_t size = rows.span(extent);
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
    if (memory.is_ordinary_reservation(rows.address, size)) return true;
    const uint64_t host = memory.host_address(rows.address);
    if (is_confined && confinement_size != UINT64_MAX && !is_in_confinement(host, size)) {
      return complain(Misuse::Kind::fatal, ", outside the memory that was made for the log", false);
    }
    if (size <= UINT64_MAX - host && exists(host) && exists(host + size - 1)) return true;
    if (memory.reservation_at(rows.address)) {
      return complain(Misuse::Kind::use_after_destroy, ", where nothing is mapped", false);
    }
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

std::byte* Mover::to_read(const Rows& rows, const Box& extent) const {
  if (!may(HSA_ACCESS_PERMISSION_RO, rows, extent)) return nullptr;
  return pointer_to(runtime.part<Memory>().host_address(rows.address));
}

std::byte* Mover::to_write(const Rows& rows, const Box& extent) const {
  if (!may(HSA_ACCESS_PERMISSION_WO, rows, extent)) return nullptr;
  return pointer_to(runtime.part<Memory>().host_address(rows.address));
}

bool Mover::copy(const Rows& to, const Rows& from, const Box& extent) const {
  const std::byte* source = to_read(from, extent);
  std::byte* target = source ? to_write(to, extent) : nullptr;
  if (!target) return false;
  for_each_row(extent, [&](uint64_t row, uint64_t slice) {
    std::memmove(target + to.offset(row, slice), source + from.offset(row, slice), extent.width);
  });
  return true;
}

bool Mover::fill(const Rows& to, const Box& extent, std::string_view pattern) const {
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

std::string host_engine(Runtime& runtime, Task& task) {
  auto& tokens = runtime.part<HostEngines>().tokens;
  auto idle = std::find_if(tokens.begin(), tokens.end(), [](auto& one) { return one.expired(); });
  if (idle == tokens.end()) idle = tokens.emplace(idle);
  const auto token = std::make_shared<bool>();
  *idle = token;
  task.effect = [token, effect = std::move(task.effect)](Runtime& state) {
    if (effect) effect(state);
  };
  return fmt::format("host{}", idle - tokens.begin());
}

}  // namespace hsarr::mock
