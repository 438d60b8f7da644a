#include "cli/output_file.h"

#include <fmt/format.h>
#include <hsarr/api/value.h>
#include <unistd.h>

#include <csignal>

namespace hsarr::cli {
namespace {

const char* volatile unfinished_draft = nullptr;

void remove_draft_on(int signal) {
  const auto remove_and_die = [](int number) {
    if (const char* draft = unfinished_draft) unlink(draft);
    std::signal(number, SIG_DFL);
    std::raise(number);
  };
  if (std::signal(signal, remove_and_die) == SIG_IGN) std::signal(signal, SIG_IGN);
}

}  // namespace

OutputFile::OutputFile(const std::string& path, const std::string& input) : name_(path) {
  namespace fs = std::filesystem;
  std::error_code error;
  target_ = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) fail(error.message());
  if (fs::equivalent(target_, input, error)) fail("it is the log that is being read");
  const bool exists = fs::exists(target_, error);
  if (!target_.has_filename() || (exists && !fs::is_regular_file(target_, error))) {
    fail("it is not a regular file");
  }
  if (exists && access(target_.c_str(), W_OK) != 0) fail(std::strerror(errno));
  draft_ = target_.parent_path() / fmt::format(".hsarr-draft-{}", getpid());
  unlink(draft_.c_str());
  unfinished_draft = draft_.c_str();
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) remove_draft_on(signal);
  std::signal(SIGXFSZ, SIG_IGN);
}

OutputFile::~OutputFile() {
  unlink(draft_.c_str());
  unfinished_draft = nullptr;
}

void OutputFile::commit() {
  if (std::rename(draft_.c_str(), target_.c_str()) != 0) fail(std::strerror(errno));
}

void OutputFile::fail(std::string_view cause) const {
  throw std::runtime_error(
      fmt::format("cannot write '{}': {}. Give -o another path.", api::printable(name_), cause));
}

}  // namespace hsarr::cli
