#include "cli/cxx_library.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <optional>

#include "cli/launcher.h"
#include "core/base/text.h"

namespace hsarr::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kCxxLibrary = "libstdc++.so.6";

bool is_executable(const fs::path& file) {
  std::error_code error;
  return access(file.c_str(), X_OK) == 0 && fs::is_regular_file(file, error);
}

// The compiled program that a shell would run for this word, or empty.
fs::path program_named(const std::string& word) {
  fs::path file = word;
  if (word.find('/') == std::string::npos) {
    const char* search_path = std::getenv("PATH");
    file.clear();
    for (std::string_view rest = search_path ? search_path : ""; !rest.empty() && file.empty();) {
      const fs::path candidate = fs::path(take_until(rest, ':')) / word;
      if (is_executable(candidate)) file = candidate;
    }
  }
  char magic[SELFMAG] = {};
  if (is_executable(file)) std::ifstream(file).read(magic, sizeof magic);
  // $ORIGIN is the folder of the real file.
  std::error_code error;
  return std::memcmp(magic, ELFMAG, SELFMAG) == 0 ? fs::canonical(file, error) : fs::path();
}

// What `ld.so --list` prints with nothing preloaded. It runs none of the program's code.
std::string libraries_of(const fs::path& program) {
  Dl_info loader{};
  int ends[2];
  if (dladdr(reinterpret_cast<void*>(getauxval(AT_BASE)), &loader) == 0 ||
      pipe2(ends, O_CLOEXEC) != 0) {
    return {};
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  const char* words[] = {loader.dli_fname, "--list", program.c_str(), nullptr};
  std::vector<char*> variables;
  for (char** variable = environ; *variable; ++variable) {
    if (!std::string_view(*variable).starts_with("LD_PRELOAD=")) variables.push_back(*variable);
  }
  variables.push_back(nullptr);
  pid_t child = 0;
  const bool started = posix_spawn(&child, words[0], &actions, nullptr, const_cast<char**>(words),
                                   variables.data()) == 0;
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  std::string text;
  char piece[4096];
  for (ssize_t size = 0; (size = read(ends[0], piece, sizeof piece)) > 0;) text.append(piece, size);
  close(ends[0]);
  if (started) waitpid(child, nullptr, 0);
  return text;
}

// The real file, whose name ends in its version. Empty if the program loads none.
fs::path cxx_library_of(const fs::path& program) {
  const std::string listing = libraries_of(program);
  const std::string opening = '\t' + std::string(kCxxLibrary) + " => ";
  for (std::string_view rest = listing; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    if (!line.starts_with(opening)) continue;
    line.remove_prefix(opening.size());
    std::error_code error;
    return fs::canonical(line.substr(0, line.rfind(" (0x")), error);
  }
  return {};
}

std::optional<fs::path> newer_cxx_library(const Words& command) {
  Dl_info own{};
  if (dladdr(dlsym(RTLD_DEFAULT, "__cxa_get_globals"), &own) == 0) return std::nullopt;
  std::error_code error;
  fs::path newest_name = fs::canonical(own.dli_fname, error).filename();
  std::optional<fs::path> newest;
  for (const std::string& word : command) {
    const fs::path program = program_named(word);
    const fs::path library = program.empty() ? fs::path() : cxx_library_of(program);
    if (library.empty() || strverscmp(library.filename().c_str(), newest_name.c_str()) <= 0)
      continue;
    newest = library;
    newest_name = library.filename();
  }
  return newest;
}

}  // namespace

void keep_programs_cxx_library(const Words& command, const std::function<fs::path()>& scratch) {
  const std::optional<fs::path> newer = newer_cxx_library(command);
  if (!newer) return;
  const fs::path& library = *newer;
  const fs::path folder = scratch() / "libstdc++";
  std::error_code error;
  fs::create_directory(folder, error);
  if (const fs::path unwinder = library.parent_path() / "libgcc_s.so.1";
      fs::exists(unwinder, error)) {
    fs::create_symlink(unwinder, folder / unwinder.filename(), error);
  }
  fs::create_symlink(library, folder / kCxxLibrary, error);
  if (!error) Launcher::prepend("LD_LIBRARY_PATH", folder);
}

}  // namespace hsarr::cli
