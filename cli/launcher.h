// Starts a program with hsarr's libraries in it, and stands in for it until it ends.
#pragma once

#include <kj/io.h>

#include <filesystem>
#include <functional>

#include "cli/commands.h"

namespace hsarr::cli {

// Made with mkdtemp, and removed with all that is in it.
class PrivateFolder {
 public:
  // Throws std::system_error.
  explicit PrivateFolder(const std::filesystem::path& prefix);
  ~PrivateFolder();
  PrivateFolder(const PrivateFolder&) = delete;
  PrivateFolder& operator=(const PrivateFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// A file in memory that the program's processes reach by a path in /proc. It needs no room on any
// disk, and a daemon that has closed its descriptors can still open it.
class SharedFile {
 public:
  // Sets a variable to its path. Throws std::system_error.
  explicit SharedFile(const char* variable, std::string_view contents = {});

  int descriptor() const { return file_.get(); }
  const std::string& path() const { return path_; }

 private:
  kj::AutoCloseFd file_;
  std::string path_;
};

struct Ending {
  bool started = false;
  // A library's verdict if there is one; otherwise the program's status, as a shell has it.
  int status = 0;
  bool is_verdict = false;
  bool was_killed = false;
};

// The program's environment is the launcher's own, which these functions change.
class Launcher {
 public:
  Launcher();

  // A scratch folder that lasts as long as the launcher. Most runs need none.
  const std::filesystem::path& scratch();

  // One of hsarr's own files, by a path that LD_PRELOAD and PATH can hold.
  std::string installed(const std::string& name) const;

  static void set(const char* variable, const std::string& value);
  // For lists that colons separate.
  static void prepend(const char* variable, const std::string& entry);

  // After the user's own, which may wrap ours.
  void preload(const std::string& name) const;

  // Puts commands in PATH that say that the driver is loaded.
  void use_shims() const;

  // For --exact. Call it before preloading anything else.
  void take_turns() const;

  // Puts tools around those of the user's HSA_TOOLS_LIB.
  static void add_tools(const Words& inner, const Words& outer);

  // Passes on signals, and returns when the program has ended, and every process that it left
  // behind with the runtime open. One that has yet to open it gets a moment, or a while if
  // `expects_more`. While the program runs, `meanwhile` is called now and then. It does a little
  // work, and returns whether it found any.
  Ending run(const Words& program, const std::function<bool()>& expects_more = {},
             const std::function<bool()>& meanwhile = {});

 private:
  std::optional<PrivateFolder> scratch_;
  std::filesystem::path libraries_;
};

}  // namespace hsarr::cli
