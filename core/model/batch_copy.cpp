#include "core/model/batch_copy.h"

namespace hsarr::model {

std::vector<CopyOperation::Entry> CopyOperation::entries() const {
  if (entry_count == 0) return {{destination, {destination_agent}, source, source_agent, size}};
  if (destination == 0 || destination_agent == 0 || source == 0) return {};
  const bool has_one_source = type == Type::broadcast;
  if (!has_one_source && size == 0) return {};
  std::vector<Entry> all;
  for (size_t i = 0; i < entry_count; ++i) {
    const auto item = [i](uint64_t list) { return reinterpret_cast<const uint64_t*>(list)[i]; };
    all.push_back({item(destination),
                   {item(destination_agent)},
                   has_one_source ? source : item(source),
                   source_agent,
                   has_one_source ? size : item(size)});
  }
  return all;
}

}  // namespace hsarr::model
