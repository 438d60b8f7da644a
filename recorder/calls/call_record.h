// Writes one call's record, with the data behind its pointers.
#pragma once

#include <fmt/format.h>
#include <hsarr/api/thunks.h>

#include "core/interpose/signal_handlers.h"
#include "recorder/calls/contents.h"
#include "recorder/device/device_recorder.h"
#include "recorder/exact/exact.h"
#include "recorder/recording.h"

namespace hsarr::recorder {

// What a function needs beyond the short path.
struct Plan {
  uint8_t param_count = 0;
  bool has_pointers = false;
  bool is_poll = false;
  bool concerns_queues = false;
  bool may_ring = false;
  bool reserves_slots = false;
  bool is_simple = false;        // has no pointers, and makes or ends nothing that devices use
  bool may_pass_unseen = false;  // in a signal handler
  DeviceRecorder::Concern device_concern = DeviceRecorder::Concern::none;
  void* rocrs = nullptr;  // ROCr's own function, if it is instant
  api::CallHandler* enter = nullptr;

  // It cannot block, and no tool lies beneath, so it takes no time worth reading.
  bool is_instant() const { return rocrs != nullptr; }
};
inline std::array<Plan, api::kFunctionCount> plans;

// Room for the list of blobs of a code object that a call gives out: one of up to a gibibyte.
constexpr size_t kCodeOutputBytes = log::content_piece_bytes(1 << 30);

inline uint8_t flags_of(interpose::Owner owner) {
  return owner == interpose::Owner::tool ? log::RawRecord::kByTool : 0;
}

// A record from entry to exit. If an exception passes, the record says so.
class OpenRecord {
 public:
  OpenRecord(ThreadRecording& thread, Function function, const Word* args, size_t piece_words)
      : thread_(thread),
        is_poll_(plans[api::index_of(function)].is_poll),
        is_instant_(plans[api::index_of(function)].is_instant()) {
    const std::span<const Word> words(args, plans[api::index_of(function)].param_count);
    if (const ExactRecorder* exact = is_poll_ ? process().exact : nullptr) {
      const uint64_t entries = exact->entries();
      if (std::exchange(thread.exact_entries, entries) != entries) thread.writer.end_run_of_polls();
    }
    thread.is_polling = is_poll_;
    draft_ = is_poll_ ? thread.writer.begin_poll(log::entry_of(function), words)
                      : thread.writer.begin(log::entry_of(function), words, piece_words);
  }
  ~OpenRecord() {
    thread_.is_polling = false;
    if (is_open()) log::ThreadWriter::leave(draft_, now(), log::RawRecord::kThrew, 0);
  }
  OpenRecord(const OpenRecord&) = delete;
  OpenRecord& operator=(const OpenRecord&) = delete;

  // A child that was forked inside a callback returns through its parent's records.
  bool is_open() const { return draft_.record && current_thread == &thread_; }
  uint64_t now() const { return thread_.writer.end_of(draft_); }

  // One that is instant takes no time, unless other records were made inside it.
  uint64_t end_of_call() const { return end_of_call_after(draft_.start); }
  // The same, where it was passed down only after the record of this time.
  uint64_t end_of_call_after(uint64_t time) const {
    return is_instant_ && thread_.writer.latest_start() == time ? time : now();
  }

  bool add(log::Piece piece, std::string_view bytes) { return draft_.add(piece, bytes); }

  void enter(uint8_t owner_flags) {
    if (draft_.record) thread_.writer.enter(draft_, interpose::this_thread.depth, owner_flags);
  }

  void leave(uint64_t end, Word result) {
    if (is_poll_) {
      thread_.writer.leave_poll(draft_, end, result);
    } else {
      log::ThreadWriter::leave(draft_, end, log::RawRecord::kReturned, result);
    }
    draft_.record = nullptr;
  }

 private:
  ThreadRecording& thread_;
  bool is_poll_;
  bool is_instant_;
  log::ThreadWriter::Draft draft_;
};

// The data behind one call's pointers. Room for all of it is set aside on entry.
class Pointers {
 public:
  Pointers(log::LogFile& file, Function function, const Word* args)
      : file_(file),
        function_(function),
        info_(api::info(function)),
        args_(args),
        arguments_(function, args, process().facts) {
    for (size_t i = 0; i < info_.param_count; ++i) {
      const api::Extent extent = info_.params()[i].extent;
      if (extent == api::Extent::value) continue;
      std::optional<std::string_view> input;
      std::optional<size_t> bound;
      if (extent == api::Extent::code || extent == api::Extent::code_file) {
        code_ = store_code(file, info_, args, i);
        if (!code_.empty()) input = code_;
      } else {
        if (info_.params()[i].is_input()) input = arguments_.input(i);
        bound = extent == api::Extent::code_pointer ? kCodeOutputBytes : arguments_.output_bound(i);
      }
      if (input) words_ += log::words_for_piece(input->size());
      if (bound) words_ += log::words_for_piece(*bound);
      if (creates_queues(i)) words_ += log::words_for_piece(bound.value_or(0));
      storage_[count_++] = {i, input ? input->data() : nullptr, input ? input->size() : 0,
                            bound.value_or(kNoOutput)};
    }
  }

  size_t words() const { return words_; }

  void add_inputs(OpenRecord& record) const {
    for (const Pointer& pointer : pointers()) {
      if (pointer.input)
        record.add(log::input_of(pointer.param), {pointer.input, pointer.input_size});
    }
  }

  // Returns whether every output was stored.
  bool add_outputs(OpenRecord& record) const {
    bool is_whole = true;
    for (const Pointer& pointer : pointers()) {
      const size_t i = pointer.param;
      const api::Extent extent = info_.params()[i].extent;
      if (pointer.output_bound == kNoOutput) {
        is_whole &= extent != api::Extent::attribute;
      } else if (extent == api::Extent::code_pointer) {
        is_whole &= record.add(log::output_of(i), store_code(file_, info_, args_, i));
      } else if (const auto output = arguments_.output(i, pointer.output_bound)) {
        is_whole &= record.add(log::output_of(i), *output);
        if (creates_queues(i)) add_doorbells(record);
      }
    }
    return is_whole;
  }

  void note_missing_output() const {
    const std::optional<size_t> attribute = info_.find_param("attribute");
    note_gap(fmt::format("the size of an output of {} is not known{}", info_.name,
                         attribute ? fmt::format(" (attribute {:#x})", args_[*attribute]) : ""));
  }

 private:
  // Has no constructor, since clearing the unused ones would take as long as a query does.
  struct Pointer {
    size_t param;
    const char* input;  // null if there is none
    size_t input_size;
    size_t output_bound;
  };
  static constexpr size_t kNoOutput = SIZE_MAX;

  std::span<const Pointer> pointers() const { return {storage_.data(), count_}; }
  bool creates_queues(size_t param) const {
    return info_.does(api::Effect::makes_queue) && info_.params()[param].is_output();
  }

  void add_doorbells(OpenRecord& record) const {
    std::vector<Word> doorbells;
    for (const hsa_queue_t* queue :
         interpose::queues_made_by(function_, args_, HSA_STATUS_SUCCESS)) {
      doorbells.push_back(queue->doorbell_signal.handle);
    }
    record.add(log::Piece::doorbell, log::bytes_of_all(doorbells));
  }

  log::LogFile& file_;
  Function function_;
  const api::FunctionInfo& info_;
  const Word* args_;
  interpose::Arguments arguments_;
  std::array<Pointer, api::kMaxParams> storage_;
  size_t count_ = 0;
  std::string code_;
  size_t words_ = 0;
};

template <class Run>
Word record_with_pointers(ThreadRecording& thread, Function function, const Word* args,
                          uint8_t owner_flags, const Run& run) {
  const Pointers pointers(thread.writer.file(), function, args);
  OpenRecord record(thread, function, args, pointers.words());
  if (record.is_open()) pointers.add_inputs(record);
  record.enter(owner_flags);
  const Word result = run();
  if (!record.is_open()) return result;
  const uint64_t end = record.now();
  const bool is_whole = !api::info(function).succeeded(result) || pointers.add_outputs(record);
  record.leave(end, result);
  if (!is_whole) pointers.note_missing_output();
  if (function == Function::hsa_signal_group_create && result == HSA_STATUS_SUCCESS) {
    const api::Args named(function, args);
    process().facts.signal_group_sizes.set(named.created(), named["num_signals"]);
  }
  return result;
}

template <class Run>
Word record(ThreadRecording& thread, Function function, const Word* args, uint8_t owner_flags,
            const Run& run) {
  if (plans[api::index_of(function)].has_pointers) {
    return record_with_pointers(thread, function, args, owner_flags, run);
  }
  OpenRecord record(thread, function, args, 0);
  record.enter(owner_flags);
  const Word result = run();
  if (record.is_open()) record.leave(record.end_of_call(), result);
  return result;
}

}  // namespace hsarr::recorder
