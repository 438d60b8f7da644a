// Reduces a call to one number that is the same for the same request in every run.
//
// Scalars and input data count in full, and the machine's objects by name. Of other objects, and of
// pointers, only whether they are null counts, since their values differ from run to run.
#pragma once

#include "core/capture/arguments.h"
#include "core/log/record.h"

namespace hsarr::replayer {

using api::Function;
using api::Word;
using CallKey = uint64_t;

// One run's handles for the machine's objects, recorded or live.
class CallKeys {
 public:
  void name(Word handle, std::string_view name);

  CallKey of(const log::Record& record) const;
  CallKey of(Function function, const Word* args, const capture::RuntimeFacts& facts) const;

 private:
  template <class Input>
  CallKey combine(Function function, const Word* args, const Input& input) const;
  Word stable(api::Type type, Word value) const;
  Word stable(api::Type type, std::string_view elements) const;

  capture::HandleMap<uint64_t> machine_objects_;
};

}  // namespace hsarr::replayer
