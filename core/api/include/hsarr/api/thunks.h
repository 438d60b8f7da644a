// Entry points with the C type of any catalog function, which pack their arguments into words and
// hand them to one ordinary function. They neither catch nor forbid exceptions: one thrown by a
// program's callback crosses them, as it crosses ROCr.
#pragma once

#include <hsarr/api/slots.h>

namespace hsarr::api {

// May change `args` before passing them on.
using CallHandler = Word(Function function, Word* args);

template <CallHandler* Handler, Function F, class = Signature<F>>
struct Thunk;

template <CallHandler* Handler, Function F, class Result, class... Args>
struct Thunk<Handler, F, Result(Args...)> {
  static Result call(Args... args) {
    std::array<Word, sizeof...(Args) + 1> words{to_word(args)...};
    return from_word<Result>(Handler(F, words.data()));
  }
};

// Null for a callback.
template <CallHandler* Handler>
void* thunk_for(Function function) {
  switch (function) {
#define HSARR_FUNCTION(name, ...) \
  case Function::name:            \
    return reinterpret_cast<void*>(&Thunk<Handler, Function::name>::call);
#include <hsarr/api/functions.def>
#undef HSARR_FUNCTION
    default:
      return nullptr;
  }
}

template <CallHandler* Handler>
void* callback_thunk_for(Function callback) {
  switch (callback) {
#define HSARR_CALLBACK(name, ...) \
  case Function::name:            \
    return reinterpret_cast<void*>(&Thunk<Handler, Function::name>::call);
#include <hsarr/api/callbacks.def>
#undef HSARR_CALLBACK
    default:
      return nullptr;
  }
}

constexpr bool outlives_its_call(Function callback) { return callback >= Function::signal_handler; }

}  // namespace hsarr::api
