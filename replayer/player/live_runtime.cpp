#include "replayer/player/live_runtime.h"

#include <hsarr/api/thunks.h>
#include <hsarr/mock/control.h>

#include <chrono>

#include "core/code/transfer.h"
#include "mock_hsa/confinement.h"

namespace hsarr::replayer {

void LiveRuntime::open() {
  api::find_entry<api::Function::hsa_init>(mock::live_table())();
  ++references_;
  facts_.open(interpose::FunctionTable(mock::simulator_table()));
  code_reader_.open(facts_);
}

void LiveRuntime::pair_machine_object(const log::event::ObjectName& recorded) {
  for (const model::NamedObject& live : facts_.objects()) {
    if (live.name == recorded.name) translator_.add_handle(live.type, recorded.handle, live.handle);
  }
}

void LiveRuntime::pair_code(Word recorded_base, Word executable) {
  if (const auto code = code_reader_.read_loaded_code(executable)) {
    translator_.add_range(recorded_base, code->base, code->size());
  }
}

void LiveRuntime::write_arguments(const log::event::Submission& work) {
  const auto put = [&](Word recorded, std::string_view bytes) {
    if (const char* live = translator_.allocated(recorded, bytes.size())) {
      mock::with_own_memory(api::to_word(live), bytes.size(),
                            [&](char* to) { bytes.copy(to, bytes.size()); });
    }
  };
  // For a transfer, `arguments` is a fill's pattern, and HIP's kernel has its own kept apart.
  const auto transfer = api::load<code::Transfer>(work.transfer);
  if (transfer.is_fill()) put(transfer.from.address, work.arguments);
  std::string arguments(work.transfer_arguments.empty() ? work.arguments : work.transfer_arguments);
  translator_.pointers(arguments);
  put(api::to_word(api::load<hsa_kernel_dispatch_packet_t>(work.packet).kernarg_address),
      arguments);
}

void* LiveRuntime::entry_of(api::Function function) {
  const bool has_opened = !facts_.objects().empty();
  if (function == api::Function::count || !has_opened) return nullptr;
  void** slot = api::info(function).table == api::Table::loader
                    ? api::find_slot(&loader_, sizeof loader_, function)
                    : api::find_slot(mock::live_table(), function);
  return slot ? *slot : nullptr;
}

std::unique_ptr<LiveCall> LiveRuntime::prepare(const log::Record& call) {
  void* const entry = entry_of(call.entry->function);
  if (!entry) return nullptr;
  auto live = std::make_unique<LiveCall>(
      call, entry, translator_, facts_,
      [this](std::string_view piece) -> const std::string& { return load_code(piece); });
  return live->is_possible() ? std::move(live) : nullptr;
}

void LiveRuntime::forget_what_ends(LiveCall& call) {
  const api::Function function = call.record().entry->function;
  call.forget_freed_memory();
  if (function == api::Function::hsa_init) ++references_;
  if (function == api::Function::hsa_shut_down && --references_ <= 0) queues_.clear();
  if (call.record().info().does(api::Effect::ends_queue)) {
    queues_.remove(call.args().get<const hsa_queue_t*>("queue"));
  }
}

bool LiveRuntime::issue(LiveCall& call) {
  const log::Record& record = call.record();
  Word result = 0;
  // A folded record may stand for millions of waits that timed out.
  const bool waits = record.repeat > 1 && record.info().does(api::Effect::waits);
  const auto hurry_at = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  for (uint32_t time = 0; time < record.repeat; ++time) {
    result = call.invoke();
    if (waits && std::chrono::steady_clock::now() > hurry_at) call.drop_timeout();
  }
  const bool succeeded = record.succeeded() && record.info().succeeded(result);
  if (succeeded) note_results(call);
  return succeeded;
}

void LiveRuntime::note_results(LiveCall& call) {
  const log::Record& record = call.record();
  const api::Args args = call.args();
  for (hsa_queue_t* queue : call.note_new_queues()) queues_.add(queue);
  if (record.entry->function == api::Function::hsa_signal_group_create) {
    facts_.signal_group_sizes.set(args.created(), args["num_signals"]);
  }
  const bool gives_a_table =
      !record.args.empty() && record.info().params().back().extent == api::Extent::function_table;
  if (gives_a_table && args["extension"] == HSA_EXTENSION_AMD_LOADER) {
    const auto* given = args.get<void* const*>("table");
    for (size_t i = 0; i < sizeof loader_ / sizeof(void*) && given[i]; ++i) {
      reinterpret_cast<void**>(&loader_)[i] = given[i];
    }
  }
}

char* LiveRuntime::allocate(size_t size) {
  const std::lock_guard guard(mutex_);
  // A short string would lie inside its object, less aligned than the heap's memory.
  return kept_bytes_.emplace_back(size + sizeof(std::string), '\0').data();
}

// A code object that the log lacks a part of comes out empty, and its call is then left out.
const std::string& LiveRuntime::load_code(std::string_view piece) {
  constexpr size_t kLargestCodeObject = size_t{4} << 30;
  const std::lock_guard guard(mutex_);
  std::string& code = kept_bytes_.emplace_back();
  if (piece.size() > log::content_piece_bytes(kLargestCodeObject)) return code;
  code = blobs_.joined(piece).value_or("");
  return code;
}

}  // namespace hsarr::replayer
