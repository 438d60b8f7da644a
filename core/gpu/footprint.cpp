#include "core/gpu/footprint.h"

#include <iterator>

#include "core/gpu/stores/store_flow.h"

namespace hsarr::gpu {
namespace {

constexpr size_t kMostFollowedBlocks = 2048;

using Store = FoundStores::Store;

// Calls `visit(bytes, members)` for each run of stores that touch or overlap.
template <class Visit>
void for_each_run(std::vector<Store> stores, const Visit& visit) {
  std::ranges::sort(stores, {}, [](const Store& store) { return store.bytes.least; });
  for (auto next = stores.begin(); next != stores.end();) {
    const auto first = next;
    Interval bytes = first->bytes;
    while (++next != stores.end() && next->bytes.least <= bytes.most)
      bytes = either(bytes, next->bytes);
    visit(bytes, std::span<const Store>(first, next));
  }
}

// Stores with gaps may fill each other's, as those of a struct's fields do.
bool fill(Interval whole, std::span<const Store> stores) {
  std::vector<Store> filled;
  std::map<Wide, std::vector<Store>> by_period;
  for (const Store& store : stores) {
    if (store.fill.bytes >= store.bytes.width()) filled.push_back(store);
    if (store.fill.period != 0) by_period[store.fill.period].push_back(store);
  }
  for (const auto& [period, alike] : by_period) {
    for_each_run(alike, [&, period = period](Interval bytes, std::span<const Store> run) {
      std::set<Wide> starts;
      Wide sum = 0;
      for (const Store& store : run)
        sum += starts.insert(store.bytes.least % period).second ? store.fill.bytes : 0;
      if (sum >= bytes.width()) filled.push_back({bytes});
    });
  }
  bool is_filled = false;
  for_each_run(filled, [&](Interval bytes, auto) { is_filled = bytes == whole; });
  return is_filled;
}

void add_stores(Footprint& footprint, size_t pointer, const FoundStores& found) {
  std::vector<Store> own;
  for (const auto& [instruction, store] : found.stores) {
    // An address that is known needs no pointer.
    const bool may_be_anyones = store.origins == 0 && store.bytes.width() < kWordSpan;
    if ((store.origins >> pointer & 1) != 0 || may_be_anyones) own.push_back(store);
  }
  for_each_run(own, [&](Interval bytes, std::span<const Store> run) {
    std::vector<Store> sure;
    std::ranges::copy_if(run, std::back_inserter(sure), &Store::is_sure);
    const Density density = fill(bytes, sure)  ? Density::dense
                            : fill(bytes, run) ? Density::conditional
                                               : Density::sparse;
    footprint.stores.push_back({pointer, static_cast<uint64_t>(bytes.least),
                                static_cast<uint64_t>(std::min<Wide>(bytes.most, UINT64_MAX)),
                                density});
  });
}

bool stores_globally(const Instruction& instruction) {
  return instruction.operation == Operation::store && instruction.space == Space::global &&
         instruction.formula == Formula::none;
}

Footprint everything(const Dispatch& dispatch) {
  Footprint footprint{.reads_through_loaded_pointers = true,
                      .writes_through_loaded_pointers = true};
  for (size_t i = 0; i < dispatch.pointers.size(); ++i) {
    footprint.stores.push_back({i});
    footprint.stored_pointers.push_back(i);
  }
  return footprint;
}

}  // namespace

Footprint find_footprint(const KernelCode& kernel, const std::optional<FlowGraph>& graph,
                         const Dispatch& dispatch) {
  if (!graph || graph->blocks.size() > kMostFollowedBlocks ||
      dispatch.pointers.size() > kMostPointers)
    return everything(dispatch);
  const FoundStores found = follow_stores(kernel, *graph, dispatch);
  if (found.is_lost ||
      (found.stores.empty() && std::ranges::none_of(graph->instructions, stores_globally)))
    return everything(dispatch);

  Footprint footprint{.reads_through_loaded_pointers = (found.read & kLoaded) != 0};
  for (size_t i = 0; i < dispatch.pointers.size(); ++i) {
    add_stores(footprint, i, found);
    if ((found.stored >> i & 1) != 0) footprint.stored_pointers.push_back(i);
  }
  for (const auto& [instruction, store] : found.stores)
    footprint.writes_through_loaded_pointers |= (store.origins & kLoaded) != 0;
  return footprint;
}

}  // namespace hsarr::gpu
