// Finds the data behind a live call's pointers, by the extents that the catalog gives them.
//
// An output is read only after a call that succeeded, and never further than ROCr writes.
#pragma once

#include "core/base/handle_map.h"
#include "core/interpose/function_table.h"
#include "core/model/object_names.h"

namespace hsarr::interpose {

// What some sizes depend on, beside the call itself.
class RuntimeFacts {
 public:
  // `unpatched` should be the runtime's own functions, so that no tool sees the questions put to
  // it.
  void open(const FunctionTable& unpatched);

  const FunctionTable& unpatched() const { return unpatched_; }
  const std::vector<model::NamedObject>& objects() const { return objects_; }
  size_t agent_count() const { return agent_count_; }
  bool is_gpu(Word agent) const;

  // A group's waits take arrays with no count.
  HandleMap<uint32_t> signal_group_sizes;

 private:
  FunctionTable unpatched_;
  std::vector<model::NamedObject> objects_;
  std::vector<Word> gpus_;
  size_t agent_count_ = 0;
};

class Arguments {
 public:
  Arguments(Function function, const Word* args, const RuntimeFacts& facts)
      : function_(function), info_(api::info(function)), args_(args), facts_(facts) {}

  // Before the call. Nothing if the parameter is a value or a null pointer.
  std::optional<std::string_view> input(size_t param) const;

  // Before the call: the most that output() can give, or nothing if there will be nothing to read.
  std::optional<size_t> output_bound(size_t param) const;

  // After a call that succeeded, with the bound from before it.
  std::optional<std::string_view> output(size_t param, size_t bound) const;

 private:
  std::optional<size_t> element_bytes(const api::Param& param) const;
  std::optional<size_t> attribute_bound(size_t param) const;
  std::string_view attribute_value(size_t param, size_t bound) const;
  bool lists_accessors() const;

  template <class T>
  const T* pointer(size_t param) const {
    return api::from_word<const T*>(args_[param]);
  }

  Function function_;
  const api::FunctionInfo& info_;
  const Word* args_;
  const RuntimeFacts& facts_;
};

}  // namespace hsarr::interpose
