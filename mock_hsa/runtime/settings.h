// What the environment and the control API have asked for. It outlives each runtime.
#pragma once

#include <hsarr/mock/control.h>

#include "core/base/variables.h"

namespace hsarr::mock {

enum class Policy : uint8_t {
  automatic,
  stepped,
  chosen,
  seeded,
  ordered,  // never set: it is what the automatic one becomes while the chooser follows a plan
};

struct AddedTool {
  std::string name;
  OnLoad on_load;  // empty if the name is a library's
  std::function<void()> on_unload;
};

struct Settings {
  // Reads HSARR_SEED, HSARR_PACED, HSARR_EXECUTE and HSARR_WATCHDOG. A bad value ends the process.
  static Settings from_environment();

  Policy policy = Policy::automatic;
  Chooser chooser;
  uint64_t seed = 0;
  Time time = Time::real;
  std::chrono::milliseconds watchdog{10'000};
  bool interrupts = true;  // ROCr's HSA_ENABLE_INTERRUPT
  bool executes = false;
  bool collect_misuse = false;
  std::optional<size_t> samples_per_dispatch;
  std::optional<api::Release> release;
  std::vector<AddedTool> tools;
};

// False if it is a number that is zero, or off, false, no, n or f in either case.
bool means_yes(std::string_view value);

}  // namespace hsarr::mock
