// What a record can be of: a call, a callback, or one of the recorder's own events.
//
// A log lists its entries by name in its header, so it reads the same under any build, whatever
// that build's catalog holds. Events are described like functions, so that one mechanism stores
// and prints all three.
#pragma once

#include <hsarr/api/catalog.h>

#include <vector>

#include "core/log/events.h"

namespace hsarr::log {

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
