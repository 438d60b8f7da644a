// The user's word that a difference is harmless, where no evidence can tell. One on each line:
//
//   argument N [bytes FIRST[-LAST]] of KERNEL
//   input WORK
//   gap REASON
//
// KERNEL, WORK and REASON are patterns (filter.h) for those parts of a report. Lines that begin
// with
// `#` are comments.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hsarr::analysis {

// Some bytes of one of a kernel's arguments.
struct ArgumentBytes {
  size_t number = 0;  // from 1
  uint64_t first = 0;
  uint64_t last = UINT64_MAX;
};

class WorkSuppressions {
 public:
  // They reach a replayed program through its environment, which has little room.
  static constexpr size_t kMostBytes = 64 << 10;

  // Both throw std::runtime_error, which names the line and says how to write it.
  void add_file(const std::string& path);
  void add_text(std::string_view text, std::string_view source);
  // Every line so far, without comments.
  const std::string& text() const { return text_; }

  bool covers(std::string_view kernel, size_t argument, uint64_t byte) const;
  bool covers_input(std::string_view work) const;
  bool covers_gap(std::string_view reason) const;

  // The line that would cover these bytes.
  static std::string line_for(std::string_view kernel, const ArgumentBytes& bytes);

 private:
  bool add_line(std::string_view line);

  std::vector<std::pair<ArgumentBytes, std::string>> arguments_;
  std::vector<std::string> inputs_;
  std::vector<std::string> gaps_;
  std::string text_;
};

}  // namespace hsarr::analysis
