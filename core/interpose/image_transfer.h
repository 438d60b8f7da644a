// HIP's and OpenCL's own kernels that copy between an image and a buffer, as the transfers that
// they perform. The buffer is often a lock of the program's memory, which begins at another
// distance from its data in each run.
//
// Only the device knows how an image's pixels are laid out. So the image's side of such a transfer
// is just the address of its pixels, and the work's `arguments` say which part of which image is
// meant.
#pragma once

#include "core/model/work.h"

namespace hsarr::interpose {

// Sets the transfer and the arguments of `work`, if the call is of such a kernel.
void describe_image_transfer(const code::KernelCall& call, const model::Resources& resources,
                             model::Work& work);

}  // namespace hsarr::interpose
