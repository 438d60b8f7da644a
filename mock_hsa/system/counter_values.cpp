// Collecting counters, whose values are those that a test has set.
//
// Nothing is counted. The packets do nothing, and a profile that has an event without a value is
// refused, so that no number passes for a measurement.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hsarr/api/process.h>

#include <array>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <vector>

#include "core/base/text.h"
#include "core/base/variables.h"
#include "mock_hsa/system/aqlprofile.h"

namespace hsarr::aqlprofile {
namespace {

struct Packet {
  uint16_t header = HSA_PACKET_TYPE_VENDOR_SPECIFIC;
  uint16_t format = 1;  // of commands in a buffer
  std::array<uint32_t, 15> rest{};
};
using Packets = std::array<Packet, 3>;  // to start, to stop and to read

struct Collection {
  uint64_t agent = 0;
  std::vector<std::pair<Event, uint64_t>> values;
};

struct Collections {
  std::mutex mutex;
  std::map<uint64_t, Collection> by_handle;
  uint64_t last_handle = 0;
  std::set<std::string> reported;
};

constexpr const char* kAnyEvent = "*";

// By names in lower case, such as "sq:4".
std::map<std::string, uint64_t> values_in_variable() {
  std::map<std::string, uint64_t> values;
  for (std::string_view rest = variable(kCountersVariable); !rest.empty();) {
    const std::string_view setting = trimmed(take_until(rest, ','));
    if (setting.empty()) continue;
    std::string_view value = setting;
    std::string_view event = trimmed(take_until(value, '='));
    const std::string block = lower_case(trimmed(take_until(event, ':')));
    const std::optional<uint64_t> number = parse_number(trimmed(event));
    const std::optional<uint64_t> count = parse_number(trimmed(value));
    if (!count || (block == kAnyEvent ? !event.empty() : !number)) {
      report_and_exit(kExitTrouble, fmt::format("bad {} {}: write BLOCK:EVENT=VALUE or *=VALUE, "
                                                "with commas between, as in SQ:4=64,*=0",
                                                kCountersVariable, in_quotes(setting)));
    }
    values[number ? fmt::format("{}:{}", block, *number) : block] = *count;
  }
  return values;
}

struct Extents {
  uint64_t dies = 1;
  uint64_t instances = 1;
  uint64_t others = 1;
};

hsa_status_t add_extent(int /*position*/, int /*id*/, int extent, int /*coordinate*/,
                        const char* dimension, void* data) {
  auto& [dies, instances, others] = *static_cast<Extents*>(data);
  const std::string_view name = dimension;
  (name == "XCD" ? dies : name == "INSTANCE" ? instances : others) *= extent;
  return HSA_STATUS_SUCCESS;
}

}  // namespace

// It is also given three callbacks for memory, and needs none.
HSARR_EXPORT hsa_status_t aqlprofile_pmc_create_packets(uint64_t* handle, Packets* packets,
                                                        Profile profile) {
  if (!handle || !packets) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  const std::map<std::string, uint64_t> values = values_in_variable();
  Collection collection{profile.agent};
  std::set<std::string> unset;
  for (const Event& event : std::span(profile.events, profile.event_count)) {
    const std::string name = fmt::format("{}:{}", name_of_block(event.block), event.number);
    auto found = values.find(lower_case(name));
    if (found == values.end()) found = values.find(kAnyEvent);
    if (found == values.end()) {
      unset.insert(name);
    } else {
      collection.values.emplace_back(event, found->second);
    }
  }
  auto& all = immortal<Collections>();
  const std::lock_guard lock(all.mutex);
  if (!unset.empty()) {
    // A tool may go on without a word, and write an empty table.
    const std::string message = fmt::format(
        "a tool asks for hardware counters, which are not simulated. A test can give them values "
        "in {}, as in {}=0.",
        kCountersVariable, fmt::join(unset, "=0,"));
    if (all.reported.insert(message).second) report(message);
    return HSA_STATUS_ERROR;
  }
  *packets = {};
  all.by_handle[*handle = ++all.last_handle] = std::move(collection);
  return HSA_STATUS_SUCCESS;
}

HSARR_EXPORT void aqlprofile_pmc_delete_packets(uint64_t handle) {
  auto& all = immortal<Collections>();
  const std::lock_guard lock(all.mutex);
  all.by_handle.erase(handle);
}

HSARR_EXPORT hsa_status_t aqlprofile_pmc_iterate_data(uint64_t handle,
                                                      hsa_status_t (*visit)(Event, uint64_t sample,
                                                                            uint64_t value, void*),
                                                      void* data) {
  auto& all = immortal<Collections>();
  std::unique_lock lock(all.mutex);
  const auto found = all.by_handle.find(handle);
  if (found == all.by_handle.end() || !visit) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  const Collection collection = found->second;
  lock.unlock();
  for (const auto& [event, value] : collection.values) {
    Extents extents;
    hsa_status_t status =
        aqlprofile_iterate_event_coord(collection.agent, event, 0, add_extent, &extents);
    const auto [dies, instances, others] = extents;
    for (uint64_t at = 0; at < dies * others && status == HSA_STATUS_SUCCESS; ++at) {
      const uint64_t sample = (at / others * instances + event.instance) * others + at % others;
      status = visit(event, sample, value, data);
    }
    if (status != HSA_STATUS_SUCCESS)
      return status == HSA_STATUS_INFO_BREAK ? HSA_STATUS_SUCCESS : status;
  }
  return HSA_STATUS_SUCCESS;
}

}  // namespace hsarr::aqlprofile
