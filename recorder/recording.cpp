#include "recorder/recording.h"

#include <fmt/core.h>
#include <hsarr/api/process.h>
#include <hsarr/api/value.h>
#include <unistd.h>

#include <filesystem>

#include "core/base/messages.h"
#include "core/base/variables.h"
#include "core/interpose/owners.h"
#include "core/log/process_identity.h"
#include "recorder/device/device_recorder.h"
#include "recorder/exact/exact.h"
#include "recorder/process_header.h"

namespace hsarr::recorder {
namespace {

// Replaced in a forked child, since another thread may have held its locks.
struct ProcessLog {
  const pid_t process = getpid();
  std::mutex lock;
  std::unique_ptr<log::LogFile> file;
  bool has_failed = false;
  uint32_t threads = 0;
  std::set<std::string> gaps;

  // The parent's, which is never used or freed: its mappings are not in this process.
  const ProcessLog* inherited = nullptr;
  const ThreadRecording* inherited_thread = nullptr;
  const DeviceRecorder* inherited_devices = nullptr;
};

struct Recording {
  Recording() {
    pthread_key_create(&thread_exit, [](void* thread) {
      delete static_cast<ThreadRecording*>(thread);
      current_thread = nullptr;
    });
    pthread_atfork(nullptr, nullptr, [] {
      auto& recording = immortal<Recording>();
      recording.log =
          new ProcessLog{.inherited = recording.log, .inherited_thread = current_thread};
      current_thread = nullptr;
      recording.log->inherited_devices = std::exchange(devices, nullptr);
      pthread_setspecific(recording.thread_exit, nullptr);
      thread_number.reset();
      interpose::become_main_thread();
    });
  }

  // Outlives the thread's writer, for calls from destructors that run after ours.
  static inline constinit thread_local std::optional<uint32_t> thread_number;

  ProcessLog* log = new ProcessLog;
  pthread_key_t thread_exit{};
  std::optional<log::Header> header;
  std::string output;
  std::string published;
};

// Gives the raw log the name that the user asked for, so that it is there even if the launcher is
// killed. We go on writing through the private name, so two recordings to one name never mix.
void publish(const Recording& recording, const std::string& path) {
  if (recording.published.empty()) return;
  const std::string name = recording.published + path.substr(recording.output.size());
  const std::string staged = path + ".link";
  if (link(path.c_str(), staged.c_str()) == 0) rename(staged.c_str(), name.c_str());
}

void create_log(Recording& recording) {
  recording.header->forks = log::this_process().forks;
  recording.header->exact = exact && exact->is_on();
  try {
    recording.log->file = std::make_unique<log::LogFile>(recording.output, *recording.header);
  } catch (const log::Error& error) {
    recording.log->has_failed = true;
    throw log::Error(
        fmt::format("cannot write the log '{}': {}. Choose another place, or make room",
                    api::printable(recording.output), error.what()));
  }
  publish(recording, recording.log->file->path());
}

void note_runtime_opened(log::ThreadWriter& writer) {
  writer.add_event(log::event::RuntimeOpened{});
  for (const interpose::MachineObject& object : runtime_state().facts.objects()) {
    writer.add_event(log::event::ObjectName{object.handle, object.name});
  }
}

std::string absolute_path_in(const char* variable) {
  const char* path = std::getenv(variable);
  std::error_code ignored;
  return path && *path != '\0' ? std::filesystem::absolute(path, ignored).string() : "";
}

MemoryMode memory_mode() {
  const char* value = std::getenv(kMemoryVariable);
  const std::string_view mode = value ? value : "";
  if (mode.empty() || mode == "args") return MemoryMode::arguments;
  if (mode == "all") return MemoryMode::all;
  if (mode == "none") return MemoryMode::none;
  throw log::Error(fmt::format("{} is '{}'. Set it to args, all or none", kMemoryVariable,
                               api::printable(mode)));
}

std::atomic<bool> has_recording = false;

[[gnu::constructor]] void note_load() {
  log::start_counting_forks();
  pin_standard_error();
}

[[gnu::destructor]] void note_exit() {
  if (!has_recording) return;
  ProcessLog& log = *immortal<Recording>().log;
  if (log.process != getpid()) return;  // _Fork and clone run no fork handlers
  if (devices) devices->flush();
  const std::lock_guard guard(log.lock);
  if (log.file) log.file->mark_exited();
}

}  // namespace

RuntimeState& runtime_state() { return immortal<RuntimeState>(); }

void open_runtime(const HsaApiTable& table, const interpose::FunctionTable& unpatched) {
  auto& recording = immortal<Recording>();
  runtime_state().facts.open(unpatched);
  std::string snapshot_failure;
  if (!recording.header) {
    recording.output = absolute_path_in(kOutputVariable);
    recording.published = absolute_path_in(kPublishVariable);
    recording.header = describe_process(table, recording.output, snapshot_failure);
  }
  if (!devices) devices = new DeviceRecorder(runtime_state().facts, memory_mode());
  if (exact) exact->runtime_opening();
  if (!recording.log->file) create_log(recording);
  devices->open();
  has_recording = true;
  note_runtime_opened(this_thread_recording()->writer);
  if (exact) exact->log_opened();
  if (!snapshot_failure.empty()) {
    report(fmt::format("{}, so this log can be read but not replayed.", snapshot_failure));
    leave_verdict(kExitTrouble);
    note_gap(snapshot_failure);
  }
}

void close_runtime() {
  if (devices) devices->flush();
  runtime_state().doorbells.forget_all();
  if (ThreadRecording* thread = this_thread_recording()) {
    thread->writer.add_event(log::event::RuntimeClosed{});
  }
}

ThreadRecording* start_thread_recording() {
  auto& recording = immortal<Recording>();
  ProcessLog& log = *recording.log;
  const std::lock_guard guard(log.lock);
  const bool is_forked_child = !log.file;
  if (log.has_failed) return nullptr;
  try {
    if (is_forked_child) create_log(recording);
  } catch (const log::Error& error) {
    report(fmt::format("not recording a forked child: {}.", error.what()));
    leave_verdict(kExitTrouble);
    return nullptr;
  }
  if (!Recording::thread_number) Recording::thread_number = log.threads++;
  const uint32_t number = *Recording::thread_number;
  current_thread =
      new ThreadRecording{number, {*log.file, number, interpose::lineage_of_this_thread()}};
  pthread_setspecific(recording.thread_exit, current_thread);
  if (is_forked_child) note_runtime_opened(current_thread->writer);
  return current_thread;
}

void note_gap(const std::string& reason) {
  ThreadRecording* thread = this_thread_recording();
  if (!thread) return;
  ProcessLog& log = *immortal<Recording>().log;
  const std::lock_guard guard(log.lock);
  if (log.gaps.insert(reason).second) thread->writer.add_event(log::event::Gap{reason});
}

}  // namespace hsarr::recorder
