// The recording of one process: its log, and each thread's writer.
//
// It lasts from the first OnLoad to the end of the process, through every shut-down and new init.
// A forked child starts with none, and makes a log of its own if it calls HSA.
#pragma once

#include "core/interpose/arguments.h"
#include "core/interpose/doorbells.h"
#include "core/log/thread_writer.h"

namespace hsarr::recorder {

using api::Function;
using api::Word;

struct ThreadRecording {
  uint32_t number;
  log::ThreadWriter writer;
  std::vector<model::RungPacket> packets;  // kept for its capacity
  uint64_t exact_entries = 0;              // as of its latest poll
};

class DeviceRecorder;
// Null in a forked child, until it opens the runtime: ROCr gives it no use of its parent's devices.
inline DeviceRecorder* devices = nullptr;

// What is known of the open runtime. A forked child inherits it, as it inherits the runtime.
struct RuntimeState {
  interpose::RuntimeFacts facts;
  interpose::Doorbells doorbells;
};
RuntimeState& runtime_state();

// From OnLoad, which throws log::Error if the log cannot be made, and from OnUnload.
void open_runtime(const HsaApiTable& table, const interpose::FunctionTable& unpatched);
void close_runtime();

[[gnu::tls_model("initial-exec")]] inline constinit thread_local ThreadRecording* current_thread =
    nullptr;
ThreadRecording* start_thread_recording();

// Null if this process has no log.
inline ThreadRecording* this_thread_recording() {
  return current_thread ? current_thread : start_thread_recording();
}

// Notes in the log that something could not be captured. Each reason is noted once.
void note_gap(const std::string& reason);

}  // namespace hsarr::recorder
