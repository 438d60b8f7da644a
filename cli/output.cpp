#include "cli/output.h"

#include <hsarr/api/process.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "cli/commands.h"

namespace hsarr::cli {
namespace {

void check(bool is_written) {
  if (is_written) return;
  if (errno == EPIPE) std::_Exit(0);  // reached only where SIGPIPE is ignored
  throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
}

}  // namespace

void print(std::string_view text) {
  check(fwrite_unlocked(text.data(), 1, text.size(), stdout) == text.size());
}

void finish_output() { check(std::fflush(stdout) == 0); }

int finish_reading(const log::Reader& reader) {
  finish_output();
  for (const std::string& problem : reader.problems()) report(problem);
  return reader.is_damaged() ? kExitFindings : 0;
}

}  // namespace hsarr::cli
