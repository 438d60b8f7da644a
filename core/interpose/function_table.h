// A copy of a runtime's entry points, indexed by catalog function.
#pragma once

#include <hsarr/api/slots.h>

#include <vector>

#include "core/model/object_names.h"

namespace hsarr::interpose {

using api::Function;
using api::Word;

class FunctionTable {
 public:
  FunctionTable() = default;
  explicit FunctionTable(const HsaApiTable& root);

  // Asks the runtime for the loader extension's functions too.
  void add_loader();

  // Null if the runtime has no such function.
  void*& operator[](Function function) { return entries_[api::index_of(function)]; }
  void* operator[](Function function) const { return entries_[api::index_of(function)]; }

  // For functions that return a status.
  hsa_status_t call(Function function, std::initializer_list<Word> args) const {
    void* const target = (*this)[function];
    return target ? static_cast<hsa_status_t>(api::invoke(function, target, args.begin()))
                  : HSA_STATUS_ERROR_NOT_INITIALIZED;
  }
  template <class... Args>
  hsa_status_t operator()(Function function, const Args&... args) const {
    return call(function, {api::to_word(args)...});
  }

  std::vector<model::NamedObject> machine_objects() const {
    return model::list_machine_objects(
        [this](Function function, auto args) { call(function, args); });
  }

  // The handles that an iterate function visits.
  std::vector<Word> list(Function iterate, Word parent) const;

 private:
  std::array<void*, api::kFunctionCount> entries_{};
};

}  // namespace hsarr::interpose
