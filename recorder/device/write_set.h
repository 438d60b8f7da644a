// Logs bytes that a device wrote: one event that says where, and a write event for each mebibyte.
#pragma once

#include <variant>

#include "recorder/device/recycled.h"
#include "recorder/recording.h"

namespace hsarr::recorder {

class WriteSet {
 public:
  using Heading = std::variant<log::event::Writers, log::event::Changes>;

  // Nothing is logged unless something is added.
  explicit WriteSet(const Heading& heading) : heading_(heading) {}
  ~WriteSet() { flush(); }
  WriteSet(const WriteSet&) = delete;
  WriteSet& operator=(const WriteSet&) = delete;

  // `before` is what the bytes replaced, if that is known.
  void add(uint64_t offset, std::string_view bytes, std::string_view before = {});

 private:
  void flush();

  Heading heading_;
  bool is_announced_ = false;
  uint64_t start_ = 0;
  RecycledVector<log::Run> runs_;
  std::string bytes_;
  std::string flipped_;  // for all of `bytes_`, or empty
};

}  // namespace hsarr::recorder
