// A recorded call made ready to issue: its inputs translated, and room made for its outputs.
#pragma once

#include <hsarr/api/thunks.h>

#include <functional>

#include "core/analysis/work/recorded_queues.h"
#include "core/interpose/arguments.h"
#include "replayer/player/translator.h"

namespace hsarr::replayer {

class LiveCall {
 public:
  // Gives the bytes of a code object from its piece. They must last as long as the runtime.
  using CodeLoader = std::function<const std::string&(std::string_view piece)>;

  // `entry` is the live function. A callback is left null, for set_callback().
  LiveCall(const log::Record& record, void* entry, Translator& translator,
           const interpose::RuntimeFacts& facts, const CodeLoader& load_code);
  ~LiveCall();
  LiveCall(const LiveCall&) = delete;
  LiveCall& operator=(const LiveCall&) = delete;

  // False if it names an object that this run does not have, or more memory than can stand in.
  bool is_possible() const { return is_possible_; }
  const log::Record& record() const { return record_; }
  api::Args args() const { return {record_.info(), args_.data()}; }

  // If the recorded call had one. It is given the recorded data, by which it can be known.
  void set_callback(Word callback);
  // Of a wait, so that it only looks.
  void drop_timeout();
  Word invoke() { return api::invoke(record_.entry->function, entry_, args_.data()); }

  // As it begins, since from then on the recorded addresses could be given out again.
  void forget_freed_memory() const;
  // As soon as it has succeeded: the queues that it made.
  std::vector<hsa_queue_t*> note_new_queues();
  // At its recorded end, if it succeeded: tells the translator of what it made or found. Until
  // then the same handles and addresses may still be those of objects that other threads destroy.
  void learn_outputs() const;

 private:
  void prepare_input(size_t param, const CodeLoader& load_code);
  bool prepare_copies(std::span<char> operations) const;
  void prepare_output(size_t param, const interpose::RuntimeFacts& facts);
  char* room(size_t param, size_t size);

  const log::Record& record_;
  void* entry_;
  Translator& translator_;
  std::array<Word, api::kMaxParams> args_{};
  std::array<std::vector<Word>, api::kMaxParams> buffers_;
  std::vector<analysis::RecordedQueue> live_queues_;  // that it made, with their doorbells
  int file_ = -1;
  bool is_possible_ = true;
};

}  // namespace hsarr::replayer
