// Running programs on the real ROCr, over the driver stand-in.
#pragma once

#include <string>

#include "tests/support/process.h"

namespace hsarr::test {

// The start of a command line: `run(with_standin(2) + Words{"rocminfo"})`.
inline Words with_standin(int gpus = 1) {
  return {build_path("fixtures/kfd_standin/with-standin"), "--gpus", std::to_string(gpus), "--"};
}

}  // namespace hsarr::test
