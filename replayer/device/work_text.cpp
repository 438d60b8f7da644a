#include "replayer/device/work_text.h"

#include <fmt/format.h>

#include "core/analysis/work/names.h"

namespace hsarr::replayer {

std::string place_text(uint64_t live, const interpose::DeviceMap& map, const RegionPairs& pairs) {
  const model::RegionPtr region = map.regions().find_near(live);
  if (!region) return analysis::place_text({live});
  const RecordedRegion* recorded = pairs.of(region.get());
  return analysis::name_within(recorded                                      ? recorded->name
                               : region->kind() == model::RegionKind::locked ? "locked memory"
                               : region->kind() == model::RegionKind::code
                                   ? "other code"
                                   : fmt::format("a new allocation of {} bytes", region->size()),
                               live - region->base);
}

std::string work_text(const model::Work& work, const interpose::DeviceMap& map,
                      const RegionPairs& pairs) {
  if (work.transfer) {
    return analysis::transfer_text(*work.transfer, work.arguments,
                                   place_text(work.transfer->to.address, map, pairs),
                                   place_text(work.transfer->from.address, map, pairs));
  }
  const code::Kernel* layout = work.kernel ? &work.kernel->kernel : nullptr;
  return analysis::dispatch_text(
      layout ? layout->name() : "", work.packet, work.arguments, layout, [&](uint32_t offset) {
        if (work.resources.contains(offset)) return work.resources.at(offset).name;
        const Word word = api::load<Word>(std::string_view(work.arguments).substr(offset));
        return map.regions().find_near(word) ? place_text(word, map, pairs) : std::string();
      });
}

}  // namespace hsarr::replayer
