// A recorded call made ready to issue: its inputs translated, and room made for its outputs.
#pragma once

#include <functional>

#include "core/interpose/arguments.h"
#include "replayer/player/translator.h"

namespace hsarr::replayer {

class LiveCall {
 public:
  // Gives the bytes of a code object from its piece. They must last as long as the runtime.
  using CodeLoader = std::function<const std::string&(std::string_view piece)>;

  // Callbacks and their data are left null, for the caller to set.
  LiveCall(const log::Record& record, Translator& translator, const interpose::RuntimeFacts& facts,
           const CodeLoader& load_code);
  ~LiveCall();
  LiveCall(const LiveCall&) = delete;
  LiveCall& operator=(const LiveCall&) = delete;

  // False if it names an object that this run does not have, or more memory than can stand in.
  bool is_possible() const { return is_possible_; }
  Word* args() { return args_.data(); }

  // As it begins, since from then on the recorded addresses could be given out again.
  void forget_freed_memory() const;
  // As soon as it has succeeded: the queue that it made, if any.
  hsa_queue_t* note_new_queue();
  // At its recorded end, if it succeeded: tells the translator of what it made or found. Until
  // then the same handles and addresses may still be those of objects that other threads destroy.
  void learn_outputs() const;

 private:
  void prepare_input(size_t param, const CodeLoader& load_code);
  void prepare_output(size_t param, const interpose::RuntimeFacts& facts);
  char* room(size_t param, size_t size);

  const log::Record& record_;
  Translator& translator_;
  std::array<Word, api::kMaxParams> args_{};
  std::array<std::vector<Word>, api::kMaxParams> buffers_;
  Word doorbell_ = 0;
  int file_ = -1;
  bool is_possible_ = true;
};

}  // namespace hsarr::replayer
