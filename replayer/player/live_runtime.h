// The runtime that a log is played on: where its functions are, and what the player has made in it.
// All of the player's threads share one.
#pragma once

#include <atomic>
#include <list>

#include "core/interpose/device_map.h"
#include "core/log/blob_store.h"
#include "replayer/player/live_call.h"
#include "replayer/player/live_queues.h"

namespace hsarr::replayer {

class LiveRuntime {
 public:
  // `blobs` says where the log has each of its blobs.
  LiveRuntime(const std::string& log_path, std::map<log::Hash, log::Position> blobs)
      : blob_positions_(std::move(blobs)), blobs_(log_path, blob_positions_) {}

  Translator& translator() { return translator_; }
  LiveQueues& queues() { return queues_; }

  // The hsa_init that opens the runtime, which a log has only as an event.
  void open();
  // These pair a recorded object with the live one of the same name, or the code just loaded.
  void pair_machine_object(const log::event::ObjectName& recorded);
  void pair_code(Word recorded_base, Word executable);
  // Puts a dispatch's arguments, or a fill's pattern, where its packet or its call will look.
  void write_arguments(const log::event::Submission& work);

  // Null if this build lacks the function, or this run lacks an object that the call names.
  std::unique_ptr<LiveCall> prepare(const log::Record& call);
  // Makes the call as many times as its record stands for. Returns whether it succeeded, both now
  // and in the recording.
  bool issue(LiveCall& call);
  // Just before that, and before any other thread goes on: forgets what the call will destroy.
  void forget_what_ends(LiveCall& call);

  // Zeros that last as long as this does, for the runtime's requests to allocate.
  char* allocate(size_t size);

 private:
  void* entry_of(api::Function function);
  void note_results(LiveCall& call);
  const std::string& load_code(std::string_view piece);

  Translator translator_;
  LiveQueues queues_{translator_};
  interpose::RuntimeFacts facts_;
  interpose::DeviceMap code_reader_;
  api::LoaderTable loader_{};
  std::atomic<int64_t> references_ = 0;  // that hsa_init has taken

  std::mutex mutex_;  // for the rest
  std::map<log::Hash, log::Position> blob_positions_;
  log::BlobStore blobs_;
  std::list<std::string> kept_bytes_;
};

}  // namespace hsarr::replayer
