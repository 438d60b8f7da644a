// Reduces a call to one number that is the same for the same request in every run.
//
// Scalars and input data count in full, and the machine's objects by name. Of an address, what
// counts is the sort and size of the allocation that holds it; of other objects, only whether they
// are null.
#pragma once

#include <functional>

#include "core/interpose/device_map.h"
#include "core/log/record.h"

namespace hsarr::replayer {

using api::Function;
using api::Word;
using CallKey = uint64_t;

// One run's handles for the machine's objects, recorded or live.
class CallKeys {
 public:
  // Gives the region that holds an address at the time of the call, if there is one.
  using RegionFinder = std::function<std::optional<model::RegionIdentity>(Word address)>;
  explicit CallKeys(RegionFinder region_at) : region_at_(std::move(region_at)) {}

  void name(Word handle, std::string_view name);

  CallKey of(const log::Record& record) const;
  CallKey of(Function function, const Word* args, const interpose::RuntimeFacts& facts) const;

 private:
  template <class Input>
  CallKey combine(Function function, const Word* args, const Input& input) const;
  Word stable(api::Type type, Word value) const;
  Word stable(api::Type type, std::string_view elements) const;

  RegionFinder region_at_;
  HandleMap<uint64_t> machine_objects_;
};

}  // namespace hsarr::replayer
