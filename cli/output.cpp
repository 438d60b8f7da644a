#include "cli/output.h"

#include <fmt/format.h>
#include <hsarr/api/process.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>
#include <utility>

#include "cli/commands.h"

namespace hsarr::cli {
namespace {

void require_written(bool is_written) {
  if (is_written) return;
  if (errno == EPIPE) std::_Exit(0);  // reached only where SIGPIPE is ignored
  throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
}

bool is_capable_terminal(int file) {
  const char* terminal = std::getenv("TERM");
  return isatty(file) != 0 && !(terminal && std::string_view(terminal) == "dumb");
}

bool bar_is_shown = false;

void erase_bar() {
  if (std::exchange(bar_is_shown, false)) std::fputs("\r\033[K", stderr);
}

// Three digits, in the largest unit that leaves one before the point.
std::string scaled(uint64_t amount, double step, std::span<const char* const> units) {
  auto value = static_cast<double>(amount);
  size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < units.size(); ++unit) value /= step;
  const int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f} {}", value, decimals, units[unit]);
}

}  // namespace

void print(std::string_view text) {
  erase_bar();
  require_written(fwrite_unlocked(text.data(), 1, text.size(), stdout) == text.size());
}

void finish_output() { require_written(std::fflush(stdout) == 0); }

std::string styled(Style style, std::string_view text) {
  static const bool has_colour = [] {
    const char* refusal = std::getenv("NO_COLOR");
    return is_capable_terminal(STDOUT_FILENO) && (!refusal || *refusal == '\0');
  }();
  return has_colour ? fmt::format("\033[{}m{}\033[0m", static_cast<int>(style), text)
                    : std::string(text);
}

std::string time_text(uint64_t nanoseconds) {
  return scaled(nanoseconds, 1000, std::array{"ns", "us", "ms", "s"});
}

std::string size_text(uint64_t bytes) {
  return scaled(bytes, 1024, std::array{"B", "KiB", "MiB", "GiB", "TiB"});
}

std::string microseconds(uint64_t nanoseconds) {
  return fmt::format("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
}

std::string count_text(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : noun.ends_with("ch") ? "es" : "s");
}

ProgressBar::~ProgressBar() { erase_bar(); }

analysis::Progress ProgressBar::callback() {
  if (!is_capable_terminal(STDERR_FILENO)) return {};
  return [this](double fraction) {
    const auto now = std::chrono::steady_clock::now();
    if (now < next_draw_) return;
    next_draw_ = now + std::chrono::milliseconds(100);
    const auto percent = static_cast<size_t>(100 * std::min(fraction, 1.0));
    fmt::print(stderr, "\r[{:25}] {:3}%", std::string(percent / 4, '#'), percent);
    bar_is_shown = true;
  };
}

int finish_reading(const log::Reader& reader) {
  erase_bar();
  finish_output();
  for (const std::string& problem : reader.problems()) report(problem);
  return reader.is_damaged() ? kExitFindings : 0;
}

}  // namespace hsarr::cli
