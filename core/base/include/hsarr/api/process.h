// How hsarr's libraries behave in someone else's process.
#pragma once

#include <string_view>

namespace hsarr {

constexpr int kExitDiverged = 120;  // a divergence, a deadlock, or misuse that would crash ROCr
constexpr int kExitTrouble = 125;   // hsarr could not do its job

// Writes "hsarr: MESSAGE" to standard error in one piece, past stdio, and leaves errno alone.
void report(std::string_view message);

// Reports, flushes the program's stdio, and ends the process without running exit handlers. Under
// the launcher the verdict counts even if this is a child whose status its parent ignores.
[[noreturn]] void report_and_exit(int status, std::string_view message);

// Names the file to which report_and_exit appends its status, as one byte, for the launcher.
constexpr const char* kVerdictVariable = "HSARR_VERDICT_FILE";

// Gives the launcher a verdict without ending the process.
void leave_verdict(int status);

// A global that is never destroyed, because programs call HSA from their exit handlers.
template <class T>
T& immortal() {
  static T* const object = new T;
  return *object;
}

}  // namespace hsarr
