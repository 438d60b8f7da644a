// The C types with which the simulator defines the functions. For those that came after ROCm 5.2
// they are our own, even where the headers have them, so that it is the same code in every build.
#pragma once

#include <hsarr/api/slots.h>

namespace hsarr::mock {

template <api::Function F>
concept IsNewer = requires {
  typename api::newer::SignatureOf<F>::Type;
};

template <api::Function F>
using OwnSignature =
    typename std::conditional_t<IsNewer<F>, api::newer::SignatureOf<F>, api::SignatureOf<F>>::Type;

}  // namespace hsarr::mock
