// Puts the layer between the runtime and a caller's callback, by giving the runtime a trampoline
// and, as its data, a closure that remembers the caller's function, data and owner.
#pragma once

#include "core/interpose/layer.h"

namespace hsarr::interpose {

struct Closure {
  void* target = nullptr;
  Word data = 0;
  Owner owner = Owner::program;
  Word (*observer)(const Callback&) = nullptr;
  Word signal = 0;
};

class WrappedCallback {
 public:
  // Replaces the callback and its data in `args`, if the function takes one and it is not null.
  WrappedCallback(Function function, Word* args, Word (*observer)(const Callback&));
  ~WrappedCallback();
  WrappedCallback(const WrappedCallback&) = delete;
  WrappedCallback& operator=(const WrappedCallback&) = delete;

  // The runtime accepted the call, and may call back after it has returned.
  void keep() { lasting_ = nullptr; }

 private:
  Closure during_call_;
  Closure* lasting_ = nullptr;
  Closure* outer_allocator_;
};

}  // namespace hsarr::interpose
