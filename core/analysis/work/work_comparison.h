// Compares a recorded piece of work with one of another run, which is live or in another log.
//
// Kernel arguments are read through the code object's metadata. Pointers are compared by region and
// offset. The host's side of a copy is not compared, because runtimes pick staging buffers as they
// come.
#pragma once

#include "core/analysis/work/recorded_work.h"

namespace hsarr::analysis {

struct FieldDifference {
  std::string field;
  std::string expected;
  std::string actual;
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
};

// A struct's padding holds whatever was on the stack, which is mostly parts of addresses.
enum class StructChanges { are_doubtful, count_unless_addresses };

struct WorkDifferences {
  std::optional<FieldDifference> certain;  // the first, if the two do not match
  // The first that may be harmless: a struct's padding, or a pointer to ordinary host memory.
  std::optional<FieldDifference> doubtful;
};

WorkDifferences compare_work(const RecordedWork& recorded, const model::Work& other, OtherRun& run,
                             StructChanges struct_changes);

// What regions have in common if they could be the same one, made at another time or by another
// thread. Runtimes round a code image's size differently.
inline model::RegionIdentity likeness_of(const model::RegionIdentity& identity) {
  return {identity.kind, identity.kind == model::RegionKind::code ? 0 : identity.size,
          identity.tag};
}

}  // namespace hsarr::analysis
