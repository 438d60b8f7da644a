// Standard output for the commands that print. A closed pipe ends them quietly.
#pragma once

#include <chrono>
#include <string_view>

#include "core/analysis/work/input.h"

namespace hsarr::cli {

// Both throw std::runtime_error if the output cannot be written.
void print(std::string_view text);
void finish_output();

// These are ANSI's codes.
enum class Style { bold = 1, faint = 2, red = 31, green = 32, yellow = 33, cyan = 36 };
// The text as it is, unless standard output is a terminal and NO_COLOR is not set.
std::string styled(Style style, std::string_view text);

// `1.25 ms` and `3.00 MiB`
std::string time_text(uint64_t nanoseconds);
std::string size_text(uint64_t bytes);
// Exact, with three decimals.
std::string microseconds(uint64_t nanoseconds);
// `1 call`, `2 calls`
std::string count_text(uint64_t count, std::string_view noun);

// Appears on standard error if that is a terminal, once a command has run for half a second. It
// makes way for whatever is printed.
class ProgressBar {
 public:
  ProgressBar() = default;
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  analysis::Progress callback();

 private:
  std::chrono::steady_clock::time_point next_draw_ =
      std::chrono::steady_clock::now() + std::chrono::milliseconds(500);
};

// Ends a command that has read a log: reports what was cut or damaged, and gives the status.
int finish_reading(const log::Reader& reader);

}  // namespace hsarr::cli
