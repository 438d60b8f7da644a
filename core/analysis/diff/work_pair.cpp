#include "core/analysis/diff/work_pair.h"

#include <fmt/format.h>

#include "core/analysis/work/work_text.h"

namespace hsarr::analysis {
namespace {

using model::RegionKind;

// The second run, as of one piece of its work.
class SecondRun : public OtherRun {
 public:
  SecondRun(const KeptWork& work, bool is_threaded) : work_(work), is_threaded_(is_threaded) {}

  RecordedRegion* region_at(uint64_t address) const override {
    for (const auto& region : work_.regions) {
      if (region->holds(address)) return region.get();
    }
    return nullptr;
  }

  std::string place_text(uint64_t address) const override {
    return analysis::place_text({address, region_at(address), region_at(address - 1)});
  }

  bool pair(RecordedRegion& first, uint64_t address, uint64_t /*shift*/) override {
    RecordedRegion& second = *region_at(address);
    const bool both_locked = first.kind() == RegionKind::locked && second.kind() == first.kind();
    if (both_locked || is_rebuilt(first, second)) return true;
    if (likeness_of(first.identity) != likeness_of(second.identity)) {
      unlike = {first.identity, second.identity};
      return false;
    }
    if (first.partner || second.partner) {
      return first.partner == second.identity && second.partner == first.identity;
    }
    if (!is_threaded_ && first.identity.ordinal != second.identity.ordinal) return false;
    first.partner = second.identity;
    second.partner = first.identity;
    return true;
  }

  std::optional<Both<model::RegionIdentity>> unlike;  // the latest two that could not be paired

 private:
  const KeptWork& work_;
  bool is_threaded_;
};

// Two runs' allocations can have one name, so this says how they differ.
void add_sizes(const Both<model::RegionIdentity>& regions, FieldDifference& field) {
  if (regions[0].size == regions[1].size) {
    field.actual += " (in another pool)";
  } else {
    field.expected += fmt::format(" (of {} bytes)", regions[0].size);
    field.actual += fmt::format(" (of {} bytes)", regions[1].size);
  }
}

}  // namespace

KeptWork::KeptWork(Context& context) : work(context.work()), thread(work.author) {
  const auto hold = [&](const RecordedPointer& pointer) {
    for (RecordedRegion* region : {pointer.inside, pointer.past}) {
      if (region) regions.push_back(region->shared_from_this());
    }
  };
  for (const RecordedPointer& pointer : {work.to, work.from, {0, work.code}}) hold(pointer);
  for (const auto& [offset, pointer] : work.pointers) hold(pointer);
  if (work.transfer || work.kernel.empty()) return;
  kernel = context.kernel_at(work.packet.kernel_object);
  if (kernel) return;
  kernel = std::make_shared<model::LoadedKernel>(
      model::LoadedKernel{{std::string(work.kernel) + ".kd"}, work.code->shared_from_this()});
}

Difference::Side KeptWork::side() const {
  return {work.call, std::string(work.author), work_text(work, kernel ? &kernel->kernel : nullptr)};
}

WorkDifferences compare_pair(const KeptWork& first, const KeptWork& second, bool is_threaded,
                             const WorkSuppressions& suppressions) {
  const model::Work other{second.work.packet, second.kernel, second.work.arguments,
                          second.work.transfer, second.work.resources};
  SecondRun run(second, is_threaded);
  WorkDifferences found = compare_work(first.work, other, run, suppressions);
  if (found.certain && run.unlike) add_sizes(*run.unlike, *found.certain);
  return found;
}

}  // namespace hsarr::analysis
