// Which release to present, and whether a tool can read its tables.
//
// Releases have moved slots. A tool that patches another release's table wraps the wrong functions,
// and nothing else would tell its user so.
#pragma once

#include "mock_hsa/runtime/settings.h"

namespace hsarr::mock {

class ReleaseChoice {
 public:
  // The first that is known: the one that was named, that of the headers of a test that links the
  // simulator, the log's, the tools', the program's, and the build's own.
  ReleaseChoice(const Settings& settings, const std::function<std::vector<std::string>()>& tools);

  api::Release release() const { return release_; }

  // Runs a tool's OnLoad, and ends the process if the tool was built for another layout. `path` is
  // empty for a tool that a test gave as functions.
  bool load_checked(const std::string& path, const std::function<bool()>& on_load) const;

 private:
  void check_patches(const std::string& path, const std::vector<void*>& before) const;

  api::Release release_ = api::kReleaseOfHeaders;
  bool is_the_logs_ = false;
};

}  // namespace hsarr::mock
