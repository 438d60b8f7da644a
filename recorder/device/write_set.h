// Logs bytes that a device wrote: one write_set event, and a write event for each mebibyte.
#pragma once

#include "recorder/recording.h"

namespace hsarr::recorder {

class WriteSet {
 public:
  // Offsets count from `region`, or if that is 0 from the destination of the one copy in `works`.
  // Each of `works` is to be replayed with these bytes in place. Nothing is logged if none is
  // added.
  WriteSet(uint64_t region, std::vector<uint64_t> works)
      : region_(region), works_(std::move(works)) {}
  ~WriteSet() { flush(); }
  WriteSet(const WriteSet&) = delete;
  WriteSet& operator=(const WriteSet&) = delete;

  void add(uint64_t offset, std::string_view bytes);
  bool is_empty() const { return !is_announced_ && runs_.empty(); }

 private:
  void flush();

  uint64_t region_;
  std::vector<uint64_t> works_;
  bool is_announced_ = false;
  uint64_t start_ = 0;
  std::vector<log::Run> runs_;
  std::string bytes_;
};

}  // namespace hsarr::recorder
