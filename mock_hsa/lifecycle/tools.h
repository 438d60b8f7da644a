// Loads and unloads tools as ROCr does. No lock of the simulator's is held: tools call HSA.
#pragma once

#include "mock_hsa/lifecycle/release_choice.h"

namespace hsarr::mock {

class Tools {
 public:
  // Those files of the tools that can be found before they are loaded.
  static std::vector<std::string> paths(const std::vector<AddedTool>& added);
  // Finds now which loaded libraries have a priority, so that forked children need not.
  static void look_ahead();

  // False if no tool has been given the table.
  bool load(const std::vector<AddedTool>& added, const ReleaseChoice& choice);
  // Calls each OnUnload, last loaded first.
  void unload();
  // Closes the libraries, once no handler of theirs can be running.
  void close();

 private:
  struct Tool {
    std::string name;
    void* library = nullptr;  // null for one that a test gave as functions
    OnLoad on_load;
    std::function<void()> on_unload;
  };
  static Tool from_library(std::string name, void* library);
  static std::vector<Tool> by_priority();

  std::vector<Tool> loaded_;
  uint64_t hand_overs_ = 0;
};

}  // namespace hsarr::mock
