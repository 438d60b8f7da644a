// What aqlprofile says about a GPU's counters, which profilers ask even when they only trace.
//
// AMD's library answers where it is installed. Otherwise a block's instances and coordinates follow
// from the GPU's shape, as its tool describes that, and every event's number is accepted.
#include <hsarr/api/process.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "mock_hsa/system/aqlprofile.h"

// In the function of that name.
#define HSARR_PREFER_INSTALLED(function, ...)                \
  if (void* const installed = installed_function(#function)) \
  return reinterpret_cast<decltype(&(function))>(installed)(__VA_ARGS__)

namespace hsarr::aqlprofile {
namespace {

struct Shape {
  uint32_t dies = 1;
  uint32_t engines = 1;  // of a die
  uint32_t units = 1;    // of an engine
};

struct BlockQuery {
  const char* name;
  uint32_t block;
  uint32_t instances;
};

enum class Spread : uint8_t { die, engine, unit, channel };

struct Block {
  std::string_view name;
  uint32_t number;  // as hsa_ven_amd_aqlprofile.h has it
  Spread spread;
  uint32_t counters;  // that can count at once

  bool is_in_engines() const { return spread == Spread::engine || spread == Spread::unit; }
  uint32_t instances(const Shape& shape) const {
    constexpr uint32_t kChannels = 16;
    return spread == Spread::unit ? shape.units : spread == Spread::channel ? kChannels : 1;
  }
};

using enum Spread;
constexpr Block kBlocks[] = {
    {"CPC", 0, die, 2},      {"CPF", 1, die, 2},       {"GDS", 2, die, 4},
    {"GRBM", 3, die, 2},     {"GRBMSE", 4, engine, 1}, {"SPI", 5, engine, 6},
    {"SQ", 6, engine, 8},    {"SQCS", 7, engine, 8},   {"SX", 9, engine, 4},
    {"TA", 10, unit, 2},     {"TCA", 11, die, 4},      {"TCC", 12, channel, 4},
    {"TCP", 13, unit, 4},    {"TD", 14, unit, 2},      {"GCEA", 23, channel, 2},
    {"RPB", 24, die, 4},     {"SDMA", 25, die, 2},     {"GL1A", 26, engine, 4},
    {"GL1C", 27, engine, 4}, {"GL2A", 28, die, 4},     {"GL2C", 29, channel, 4},
    {"GCR", 30, die, 2},     {"GUS", 31, die, 2}};

constexpr std::array kDimensions{"XCD", "SE", "INSTANCE"};

struct Agents {
  std::mutex mutex;
  std::vector<Shape> shapes;
};

Agents& agents() { return immortal<Agents>(); }

std::optional<Shape> shape_of(uint64_t agent) {
  const std::lock_guard lock(agents().mutex);
  return agent < agents().shapes.size() ? std::optional(agents().shapes[agent]) : std::nullopt;
}

template <class Key>
const Block* find_block(const Key& key, Key Block::*field) {
  const Block* const found = std::ranges::find(kBlocks, key, field);
  return found == std::end(kBlocks) ? nullptr : found;
}

}  // namespace

std::string name_of_block(uint32_t block) {
  const Block* const known = find_block(block, &Block::number);
  return known ? std::string(known->name) : std::to_string(block);
}

HSARR_EXPORT hsa_status_t aqlprofile_register_agent(uint64_t* handle,
                                                    const AgentInfo* description) {
  HSARR_PREFER_INSTALLED(aqlprofile_register_agent, handle, description);
  if (!handle || !description) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  const AgentInfo& info = *description;
  const uint32_t dies = std::max(info.dies, 1U);
  const uint32_t engines = std::max(info.engines, dies);
  const std::lock_guard lock(agents().mutex);
  *handle = agents().shapes.size();
  agents().shapes.push_back(
      {dies, engines / dies, std::max((info.units + engines - 1) / engines, 1U)});
  return HSA_STATUS_SUCCESS;
}

// Later versions of the description only add fields.
HSARR_EXPORT hsa_status_t aqlprofile_register_agent_info(uint64_t* handle,
                                                         const AgentInfo* description,
                                                         uint32_t version) {
  HSARR_PREFER_INSTALLED(aqlprofile_register_agent_info, handle, description, version);
  return aqlprofile_register_agent(handle, description);
}

HSARR_EXPORT hsa_status_t aqlprofile_get_pmc_info(const Profile* profile, uint32_t attribute,
                                                  void* value) {
  HSARR_PREFER_INSTALLED(aqlprofile_get_pmc_info, profile, attribute, value);
  const std::optional<Shape> shape = profile ? shape_of(profile->agent) : std::nullopt;
  if (!shape || !value) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  if (attribute == kBlockId) {
    auto& query = *static_cast<BlockQuery*>(value);
    const Block* const block =
        find_block(std::string_view(query.name ? query.name : ""), &Block::name);
    if (block) query = {query.name, block->number, block->instances(*shape)};
    return block ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR;
  }
  const Block* const block = attribute == kBlockCounters && profile->event_count != 0
                                 ? find_block(profile->events->block, &Block::number)
                                 : nullptr;
  if (block) *static_cast<uint32_t*>(value) = block->counters;
  return block ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR;
}

HSARR_EXPORT hsa_status_t aqlprofile_validate_pmc_event(uint64_t agent, const Event* event,
                                                        bool* is_valid) {
  HSARR_PREFER_INSTALLED(aqlprofile_validate_pmc_event, agent, event, is_valid);
  const std::optional<Shape> shape = shape_of(agent);
  if (!shape || !event || !is_valid) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  const Block* const block = find_block(event->block, &Block::number);
  *is_valid = block && event->instance < block->instances(*shape);
  return HSA_STATUS_SUCCESS;
}

HSARR_EXPORT hsa_status_t aqlprofile_iterate_event_ids(hsa_status_t (*visit)(int, const char*,
                                                                             void*),
                                                       void* data) {
  HSARR_PREFER_INSTALLED(aqlprofile_iterate_event_ids, visit, data);
  if (!visit) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  for (size_t id = 0; id < kDimensions.size(); ++id) {
    if (const hsa_status_t status = visit(static_cast<int>(id), kDimensions[id], data))
      return status;
  }
  return HSA_STATUS_SUCCESS;
}

HSARR_EXPORT hsa_status_t aqlprofile_iterate_event_coord(uint64_t agent, Event event,
                                                         uint64_t sample, CoordinateVisitor visit,
                                                         void* data) {
  HSARR_PREFER_INSTALLED(aqlprofile_iterate_event_coord, agent, event, sample, visit, data);
  const std::optional<Shape> shape = shape_of(agent);
  const Block* const block = find_block(event.block, &Block::number);
  if (!shape || !block || !visit) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  const uint32_t engines = block->is_in_engines() ? shape->engines : 1;
  const uint32_t instances = block->instances(*shape);
  const uint64_t extents[] = {shape->dies, engines, instances};
  const uint64_t places[] = {sample / engines / instances % shape->dies, sample % engines,
                             sample / engines % instances};
  for (int id = 0, position = 0; id < std::ssize(kDimensions); ++id) {
    if (id == 1 && !block->is_in_engines()) continue;
    const hsa_status_t status = visit(position++, id, static_cast<int>(extents[id]),
                                      static_cast<int>(places[id]), kDimensions[id], data);
    if (status != HSA_STATUS_SUCCESS) return status;
  }
  return HSA_STATUS_SUCCESS;
}

}  // namespace hsarr::aqlprofile
