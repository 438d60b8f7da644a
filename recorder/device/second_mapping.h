// Another way to device memory whose own mapping is protected.
//
// The CPU reaches such memory through a shared mapping of a file that the runtime keeps open. So
// the same part of that file can be mapped again, where only the recorder knows of it. Finding the
// file takes about a millisecond.
#pragma once

#include "core/base/byte_ranges.h"

namespace hsarr::recorder {

class SecondMapping {
 public:
  // Of whole pages.
  explicit SecondMapping(ByteRange addresses);
  ~SecondMapping();
  SecondMapping(const SecondMapping&) = delete;
  SecondMapping& operator=(const SecondMapping&) = delete;

  // Null unless it has all of these.
  char* twin_of(ByteRange addresses) const;

 private:
  ByteRange addresses_;
  char* pages_ = nullptr;
};

}  // namespace hsarr::recorder
