#include "recorder/recording.h"

#include <fmt/format.h>
#include <hsarr/api/value.h>
#include <pthread.h>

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

// Outlives the thread's writer, for calls from destructors that run after ours.
constinit thread_local std::optional<uint32_t> thread_number;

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

[[gnu::constructor]] void note_load() { process(); }
[[gnu::destructor]] void note_exit() { process().finish(); }

}  // namespace

Process::Process() : exact(wants_turns() ? new ExactRecorder : nullptr) {
  log::start_counting_forks();
  pin_standard_error();
  pthread_key_create(&thread_exit_, [](void* thread) {
    delete static_cast<ThreadRecording*>(thread);
    current_thread = nullptr;
  });
  pthread_atfork(nullptr, nullptr, [] { process().become_child(); });
}

void Process::become_child() {
  own_ = new Own{.inherited = own_, .inherited_thread = current_thread};
  current_thread = nullptr;
  pthread_setspecific(thread_exit_, nullptr);
  thread_number.reset();
  interpose::become_main_thread();
}

void Process::create_log(const Lock& /*lock*/) {
  header_->forks = log::this_process().forks;
  header_->exact = exact && exact->is_on();
  own_->has_failed = true;
  try {
    own_->file = new log::LogFile(output_, *header_);
  } catch (const log::Error& error) {
    throw log::Error(
        fmt::format("cannot write the log '{}': {}. Choose another place, or make room",
                    api::printable(output_), error.what()));
  }
  own_->has_failed = false;
  hold_launcher();

  // The raw log gets the name that the user asked for, so that it is there even if the launcher is
  // killed. We go on writing through the private name, so two recordings to one name never mix.
  if (published_.empty()) return;
  const std::string path = own_->file.load()->path();
  const std::string name = published_ + path.substr(output_.size());
  const std::string staged = path + ".link";
  if (link(path.c_str(), staged.c_str()) == 0) rename(staged.c_str(), name.c_str());
}

void Process::note_runtime_opened(log::ThreadWriter& writer) const {
  writer.add_event(log::event::RuntimeOpened{});
  for (const model::NamedObject& object : facts.objects()) {
    writer.add_event(log::event::ObjectName{object.handle, object.name});
  }
}

void Process::open_log(const HsaApiTable& table, const interpose::FunctionTable& unpatched) {
  facts.open(unpatched);
  if (!header_) {
    memory_mode();  // a bad one leaves no log
    output_ = absolute_path_in(kOutputVariable);
    published_ = absolute_path_in(kPublishVariable);
    header_ = describe_process(table, unpatched, output_, snapshot_failure_);
  }
  // An exact log begins with its first turn, and the tools load before that.
  const Lock lock(own_->mutex);
  if (!own_->file && !exact) create_log(lock);
}

void Process::open_runtime(const HsaApiTable& table) {
  const std::string snapshot_failure = std::exchange(snapshot_failure_, {});
  if (!own_->devices) own_->devices = new DeviceRecorder(facts, doorbells, memory_mode());
  if (exact) exact->runtime_opening();
  if (!own_->file) create_log(Lock(own_->mutex));
  const bool is_first = !std::exchange(own_->was_opened, true);
  own_->devices->open();
  ThreadRecording* const thread = this_thread_recording();
  HSARR_CHECK(thread);
  note_runtime_opened(thread->writer);
  if (exact) exact->log_opened();

  if (!snapshot_failure.empty()) {
    report(snapshot_failure + ", so this log can be read but not replayed.");
    note_gap(snapshot_failure);
    leave_verdict(kExitTrouble);
  }
  if (const size_t unknown = is_first ? api::count_unknown_slots(table) : 0) {
    const std::string gap = fmt::format(
        "the runtime has {} functions that this build of hsarr does not know, and calls to them "
        "are not recorded",
        unknown);
    report("warning: " + gap + ". This ROCm needs a newer hsarr.");
    note_gap(gap);
  }
}

void Process::log_lost_calls() {
  if (own_->has_lost_calls)
    note_gap("a signal handler interrupted the recorder, and its calls could not be recorded");
}

void Process::close_runtime() {
  const interpose::Busy busy;
  log_lost_calls();
  if (devices()) devices()->close();
  doorbells.forget_all();
  if (ThreadRecording* thread = this_thread_recording()) {
    thread->writer.add_event(log::event::RuntimeClosed{});
  }
}

// _Fork, vfork and clone run no fork handlers, so their children still have the parent's log.
void Process::finish() {
  // A signal handler that interrupted the recorder may have called exit.
  if (own_->id == getpid() && own_->file && devices() && !interpose::this_thread.is_busy) {
    const interpose::Busy busy;
    log_lost_calls();
    devices()->flush();
  }
  mark_exit();
}

void Process::mark_exit() {
  log::LogFile* const file = own_->file;
  if (file && own_->id == getpid()) file->mark_exited();
}

ThreadRecording* Process::start_thread() {
  const Lock lock(own_->mutex);
  if (own_->has_failed || !header_ || (!own_->file && !own_->inherited)) return nullptr;
  const bool is_forked_child = !own_->file;
  try {
    if (is_forked_child) create_log(lock);
  } catch (const log::Error& error) {
    report(fmt::format("not recording a forked child: {}.", error.what()));
    leave_verdict(kExitTrouble);
    return nullptr;
  }
  if (!thread_number) thread_number = own_->threads++;
  const std::string lineage = interpose::lineage_of_this_thread();
  current_thread = new ThreadRecording{*this,
                                       *thread_number,
                                       {*own_->file, *thread_number, lineage},
                                       {own_->thread_rest, lineage != "runtime"}};
  pthread_setspecific(thread_exit_, current_thread);
  if (const uint64_t origin = interpose::this_thread.origin) {
    current_thread->writer.add_event(log::event::ThreadOrigin{origin});
  }
  if (is_forked_child) note_runtime_opened(current_thread->writer);
  return current_thread;
}

void Process::note_gap(const std::string& reason) {
  ThreadRecording* thread = this_thread_recording();
  if (!thread) return;
  const Lock lock(own_->mutex);
  if (own_->gaps.insert(reason).second) thread->writer.add_event(log::event::Gap{reason});
}

}  // namespace hsarr::recorder
