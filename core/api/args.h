// A call's arguments, by the names that the catalog gives its parameters.
#pragma once

#include <hsarr/api/catalog.h>

#include "core/base/check.h"

namespace hsarr::api {

// The function must have a parameter of that name.
inline size_t position_of(const FunctionInfo& function, std::string_view name) {
  const std::optional<size_t> position = function.find_param(name);
  HSARR_CHECK(position);
  return *position;
}

// A view, which lasts as long as the words do.
class Args {
 public:
  Args(const FunctionInfo& function, const Word* words) : function_(function), words_(words) {}
  Args(Function function, const Word* words) : Args(info(function), words) {}

  bool has(std::string_view name) const { return function_.find_param(name).has_value(); }
  Word operator[](std::string_view name) const { return words_[position_of(function_, name)]; }
  template <class T>
  T get(std::string_view name) const {
    return from_word<T>((*this)[name]);
  }
  // The first argument, which is the object that the call is about: its signal, queue or pool.
  Word subject() const { return words_[0]; }
  // After a live call that succeeded: the handle or address of what it made.
  Word created() const {
    const std::optional<size_t> position = function_.find_param(Role::creates);
    HSARR_CHECK(position);
    return *from_word<const Word*>(words_[*position]);
  }

 private:
  const FunctionInfo& function_;
  const Word* words_;
};

}  // namespace hsarr::api
