// Compares a recorded piece of work with one of another run, which is live or in another log.
//
// Pointers are compared by region and offset, and those into code by symbol. A kernel is compared
// by its fingerprint (core/code/module.h). The host's side of a copy is not compared, because
// runtimes pick staging buffers as they come.
#pragma once

#include "core/analysis/work/recorded_work.h"
#include "core/analysis/work/work_suppressions.h"

namespace hsarr::analysis {

struct FieldDifference {
  std::string field;
  std::string expected;
  std::string actual;
  std::string suppression;  // the line that would excuse it, if one can
};

// What the other run's addresses mean.
class OtherRun {
 public:
  virtual ~OtherRun() = default;

  virtual const model::Region* region_at(uint64_t address) const = 0;
  virtual std::string place_text(uint64_t address) const = 0;
  // Whether the region at `address` can stand for a recorded one; if so, it is to from now on.
  // `shift` is 0 unless both are locks, which may begin at any distance from their data.
  virtual bool pair(RecordedRegion& recorded, uint64_t address, uint64_t shift) = 0;

  bool is_same_place(const RecordedPointer& recorded, uint64_t address);
};

struct WorkDifferences {
  std::optional<FieldDifference> certain;  // the first, if the two do not match
  std::vector<FieldDifference> doubts;     // every one that nothing shows to matter, or not to
};

WorkDifferences compare_work(const RecordedWork& recorded, const model::Work& other, OtherRun& run,
                             const WorkSuppressions& suppressions);

// What regions have in common if they could be the same one, made at another time or by another
// thread. Runtimes round a code image's size differently.
inline model::RegionIdentity likeness_of(const model::RegionIdentity& identity) {
  return {identity.kind, identity.kind == model::RegionKind::code ? 0 : identity.size,
          identity.tag};
}

// Whether two regions are code, and come from different files.
inline bool is_rebuilt(const model::Region& a, const model::Region& b) {
  return a.kind() == model::RegionKind::code && b.kind() == a.kind() &&
         a.identity.tag != b.identity.tag;
}

}  // namespace hsarr::analysis
