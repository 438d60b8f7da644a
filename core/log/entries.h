// What a record can be of: a call, a callback, or one of the recorder's own events.
//
// A log lists its entries by name in its header, so it reads the same under any build, whatever
// that build's catalog holds. Events are described like functions, so that one mechanism stores
// and prints all three.
#pragma once

#include <hsarr/api/catalog.h>

#include <vector>

namespace hsarr::log {

enum class Event : uint16_t {
  runtime_opened,  // inside the hsa_init that loads the tools
  runtime_closed,
  late_call,  // (function): the first of it after the runtime had closed
  gap,        // (reason): something that could not be captured
  // The rest are the replayer's business, and `hsarr dump` leaves them out.
  machine_object,  // (handle, name): which agent, pool, cache, ISA or wavefront a handle is
  region,          // memory that devices can be pointed at; capture::RegionIdentity explains it
  region_end,
  kernel,     // the name of the kernel at an address, before its first dispatch
  work,       // a dispatch or a transfer, as capture::Work has it
  work_time,  // how long some pieces of work took, each
  write_set,  // whose doing the `write` events are that follow on this thread
  write,      // bytes that a device wrote, and the Runs that they belong in
  turn,       // (seat, why, result, name): capture/turns.h explains these three
  pause,      // (why)
  clock,      // (clock, nanoseconds)
  count,
};

const api::FunctionInfo& info(Event event);

enum class EntryKind : uint8_t { call, callback, event };

struct Entry {
  EntryKind kind = EntryKind::call;
  api::FunctionInfo info;
  // `count` unless this build knows the name.
  api::Function function = api::Function::count;
  Event event = Event::count;
};

// The entries of the logs that this build writes, and their positions in that list.
std::vector<Entry> own_entries();
constexpr uint16_t entry_of(api::Function function) { return api::index_of(function); }
constexpr uint16_t entry_of(Event event) {
  return api::kFunctionCount + static_cast<uint16_t>(event);
}

}  // namespace hsarr::log
