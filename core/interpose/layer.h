// The outermost layer of the table, which the recorder and the replayer each are in their process.
//
// Its user supplies one function that sees every call and one that sees every callback. The layer
// keeps the owner rule (threads.h), puts itself around the caller's callbacks, and wraps the loader
// extension's functions as they are handed out. Each library that links this has its own layer.
#pragma once

#include "core/interpose/function_table.h"
#include "core/interpose/owners.h"

namespace hsarr::interpose {

// A caller's function that the runtime is calling back, with the caller's own arguments.
struct Callback {
  Function function;
  const Word* args;
  void* target;
  Owner owner;
  Word signal = 0;  // that a handler is for

  Word run() const {
    const Nested nested(owner);
    return api::invoke(function, target, args);
  }
};

struct LayerHooks {
  void* (*thunk_for)(Function);          // api::thunk_for<handler>; the handler calls forward()
  Word (*on_callback)(const Callback&);  // calls run()
};

// Patches every slot that the table states it has. The layout must be one that this build knows.
void install_layer(HsaApiTable& table, LayerHooks hooks);

// Passes a call to the layer below.
Word forward(Function function, const Word* args);

}  // namespace hsarr::interpose
