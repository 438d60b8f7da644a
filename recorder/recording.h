// The recorder's state in one process: its log, each thread's writer, and what it knows of the
// runtime. It lasts to the end of the process, through every shut-down and new init.
//
// A forked child inherits the runtime, and so what is known of it. It inherits neither the log nor
// the devices, since another thread may have held their locks. It makes a log of its own if it
// calls HSA, and watches devices again if it opens the runtime again.
#pragma once

#include <hsarr/api/process.h>
#include <unistd.h>

#include <set>

#include "core/interpose/arguments.h"
#include "core/interpose/doorbells.h"
#include "core/log/thread_writer.h"
#include "recorder/device/thread_rest.h"

namespace hsarr::recorder {

using api::Function;
using api::Word;

class DeviceRecorder;
class ExactRecorder;
class Process;

struct ThreadRecording {
  Process& process;
  uint32_t number;
  log::ThreadWriter writer;
  ThreadRest::Member presence;
  std::vector<model::RungPacket> packets;  // kept for its capacity
  uint64_t exact_entries = 0;              // as of its latest poll
  bool is_polling = false;
};

[[gnu::tls_model("initial-exec")]] inline constinit thread_local ThreadRecording* current_thread =
    nullptr;

class Process {
 public:
  Process();

  // Before the tools load, so that their calls have a log. Throws log::Error.
  void open_log(const HsaApiTable& table, const interpose::FunctionTable& unpatched);
  // From OnLoad, which throws log::Error if the log cannot be made, and from OnUnload.
  void open_runtime(const HsaApiTable& table);
  void close_runtime();
  // From the last exit handler.
  void finish();
  // Takes no lock, so it may be called from a signal handler.
  void mark_exit();

  // Null if this process has no log.
  ThreadRecording* start_thread();
  // Notes in the log that something could not be captured. Each reason is noted once.
  void note_gap(const std::string& reason);

  // The same for a signal handler, so it is only written when the runtime closes.
  void note_lost_call() { own_->has_lost_calls = true; }

  // Null until the runtime opens.
  DeviceRecorder* devices() const { return own_->devices; }
  ThreadRest& thread_rest() const { return own_->thread_rest; }

  interpose::RuntimeFacts facts;
  interpose::Doorbells doorbells;
  ExactRecorder* const exact;  // null without --exact

 private:
  // What a forked child starts afresh.
  struct Own {
    const pid_t id = getpid();
    DeviceRecorder* devices = nullptr;
    std::atomic<log::LogFile*> file = nullptr;
    std::atomic<bool> has_lost_calls = false;
    ThreadRest thread_rest{};

    std::mutex mutex;  // for making the file, and for these:
    bool has_failed = false;
    bool was_opened = false;
    uint32_t threads = 0;
    std::set<std::string> gaps;

    // The parent's, where a leak checker can reach them. Their mappings are not in this process.
    const Own* inherited = nullptr;
    const ThreadRecording* inherited_thread = nullptr;
  };
  using Lock = std::lock_guard<std::mutex>;

  void become_child();
  void log_lost_calls();
  void create_log(const Lock& lock);
  void note_runtime_opened(log::ThreadWriter& writer) const;

  Own* own_ = new Own;
  pthread_key_t thread_exit_{};
  std::optional<log::Header> header_;
  std::string output_;
  std::string published_;
  std::string snapshot_failure_;  // until it has been reported
};

// It is made as the library loads, and never destroyed, since exit handlers call HSA.
inline Process& process() { return immortal<Process>(); }

inline ThreadRecording* this_thread_recording() {
  return current_thread ? current_thread : process().start_thread();
}

inline void note_gap(const std::string& reason) { process().note_gap(reason); }

}  // namespace hsarr::recorder
