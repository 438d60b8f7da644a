#include "replayer/player/player.h"

#include <hsarr/api/process.h>
#include <hsarr/api/thunks.h>
#include <hsarr/mock/control.h>

#include <deque>
#include <list>
#include <thread>

#include "core/interpose/doorbells.h"
#include "core/interpose/live_work.h"
#include "core/interpose/owners.h"
#include "mock_hsa/confinement.h"
#include "replayer/player/live_call.h"
#include "replayer/player/timeline.h"

namespace hsarr::replayer {
namespace {

using api::Function;
using api::Role;
using api::Type;
using log::Event;
using Kept = std::shared_ptr<const KeptRecord>;

// As deep as a record's depth can say.
constexpr size_t kDeepestNesting = UINT8_MAX;
constexpr size_t kLargestCodeObject = size_t{4} << 30;

// A value can also fail to come because the host, not a device, was to change it back.
template <class Condition>
void wait_briefly_until(const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(5);
  while (!condition() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

bool is_a_wait(Function function) {
  return api::info(function).name.find("_wait") != std::string_view::npos;
}

// A callback that outlives its call, known by its recorded data.
struct Handler {
  std::deque<bool> stays;  // what it returned, each time
  std::atomic<int> fired = 0;
  int played = 0;
};

class Player {
 public:
  explicit Player(const std::string& log_path);
  size_t run();

  Word enter_callback(Function callback, Word* args);

  static inline Player* active = nullptr;

 private:
  void start_thread(const log::Record& first);
  void run_thread(uint32_t thread, const std::string& lineage);
  // Takes this thread's steps up to the end of `outer`, and that one too.
  void take_steps(const KeptRecord* outer);
  void take_event(const log::Record& event);
  void issue(const Kept& record);
  void set_callback(const log::Record& record, Word* args);
  void write_packets(const KeptRecord& ring);
  void write_arguments(const log::Record& work);
  void forget_what_ends(const log::Record& record, const Word* args);
  void note_results(const log::Record& record, LiveCall& call);
  void catch_up(const log::Record& record, const Word* args) const;
  const std::string& load_code(std::string_view piece);
  void* entry_of(Function function);

  static inline thread_local uint32_t own_thread = 0;
  static inline thread_local Word last_executable = 0;
  static inline thread_local const KeptRecord* iteration = nullptr;
  static inline thread_local size_t nesting = 0;
  // This thread's calls that have succeeded, and whose recorded ends are still to come.
  static inline thread_local std::map<const KeptRecord*, std::unique_ptr<LiveCall>> returning;

  Timeline timeline_;
  log::ChunkStream blob_stream_;
  std::map<log::Hash, log::Position> blobs_;
  Translator translator_;
  interpose::RuntimeFacts facts_;
  interpose::DeviceMap code_reader_;
  api::LoaderTable loader_{};
  std::vector<std::thread> threads_;
  std::mutex lock_;  // for what follows
  std::map<Word, Handler> handlers_;
  std::map<Word, hsa_queue_t*> queues_;  // by live doorbell
  std::list<std::string> kept_bytes_;
  std::atomic<size_t> left_out_ = 0;
  std::atomic<int64_t> references_ = 0;  // to the runtime
};

Word on_callback(Function callback, Word* args) {
  return Player::active->enter_callback(callback, args);
}

Player::Player(const std::string& log_path)
    : timeline_(log_path, [this](const log::Record& first) { start_thread(first); }),
      blob_stream_(log_path) {
  log::Reader reader(log_path);
  while (const log::Record* record = reader.next()) {
    if (record->entry->function == Function::signal_handler && !record->by_tool()) {
      handlers_[record->args[1]].stays.push_back(record->result != 0);
    }
  }
  blobs_ = reader.blobs();
}

size_t Player::run() {
  active = this;
  timeline_.begin();
  timeline_.wait_until_over();
  for (std::thread& thread : threads_) thread.join();
  mock::force_shut_down();
  active = nullptr;
  return left_out_;
}

void Player::start_thread(const log::Record& first) try {
  threads_.emplace_back(&Player::run_thread, this, first.thread, std::string(first.lineage));
} catch (const std::system_error& error) {
  report_and_exit(kExitTrouble,
                  "cannot play the log: it has more threads than this process may start (" +
                      std::string(error.what()) + "). Raise `ulimit -u`.");
}

void Player::run_thread(uint32_t thread, const std::string& lineage) {
  own_thread = thread;
  interpose::this_thread = {interpose::Owner::program};
  lineage.copy(interpose::this_thread.lineage.data(), interpose::this_thread.lineage.size() - 1);
  take_steps(nullptr);
}

void Player::take_steps(const KeptRecord* outer) {
  for (TimelineStep step = timeline_.wait(own_thread); step.record;
       step = timeline_.wait(own_thread)) {
    const log::Record& record = *step.record;
    if (!step.is_end && record.is_call()) {
      issue(step.record);
      continue;
    }
    if (record.entry->kind == log::EntryKind::event) take_event(record);
    if (const auto ended = returning.extract(step.record.get())) ended.mapped()->learn_outputs();
    if (!step.is_end && record.entry->function == Function::signal_handler) {
      Handler& handler = handlers_.at(record.args[1]);
      ++handler.played;
      wait_briefly_until([&] { return handler.fired >= handler.played; });
    }
    timeline_.pass();
    if (step.is_end && step.record.get() == outer) return;
  }
}

void Player::take_event(const log::Record& event) {
  if (event.entry->event == Event::runtime_opened) {
    api::find_entry<Function::hsa_init>(mock::live_table())();
    ++references_;
    facts_.open(interpose::FunctionTable(mock::simulator_table()));
    code_reader_.open(facts_);
  } else if (event.entry->event == Event::machine_object) {
    for (const interpose::MachineObject& object : facts_.objects()) {
      if (object.name == event.bytes(log::input_of(1)))
        translator_.add_handle(object.type, event.args[0], object.handle);
    }
  } else if (event.entry->event == Event::region &&
             event.args[2] == Word(model::RegionKind::code)) {
    if (const auto code =
            last_executable != 0 ? code_reader_.read_loaded_code(last_executable) : std::nullopt) {
      translator_.add_range(event.args[0], code->region.base, code->region.size());
    }
  } else if (event.entry->event == Event::work) {
    write_arguments(event);
  }
}

void* Player::entry_of(Function function) {
  const bool has_opened = !facts_.objects().empty();
  if (function == Function::count || !has_opened) return nullptr;
  void** slot = api::info(function).table == api::Table::loader
                    ? api::find_slot(&loader_, sizeof loader_, function)
                    : api::find_slot(mock::live_table(), function);
  return slot ? *slot : nullptr;
}

void Player::issue(const Kept& kept) {
  const log::Record& record = *kept;
  const Function function = record.entry->function;
  void* const entry = entry_of(function);
  const LiveCall::CodeLoader loader = [this](std::string_view piece) -> auto& {
    return load_code(piece);
  };
  auto call = entry ? std::make_unique<LiveCall>(record, translator_, facts_, loader) : nullptr;
  // The process may have died in a wait that nothing will end.
  if (!call || !call->is_possible() || (!record.returned() && is_a_wait(function))) {
    left_out_ += record.repeat;
    return timeline_.pass();
  }
  Word* args = call->args();
  set_callback(record, args);
  call->forget_freed_memory();
  forget_what_ends(record, args);
  // Only a call that can block, or call back, lets the steps after it go ahead.
  const bool overlaps =
      is_a_wait(function) || !record.packets().empty() || record.info().find_param(Role::callback);
  if (overlaps) timeline_.pass();
  if (!record.packets().empty()) write_packets(*kept);

  const KeptRecord* outer_iteration = std::exchange(iteration, kept.get());
  Word result = 0;
  for (uint32_t time = 0; time < record.repeat; ++time) result = api::invoke(function, entry, args);
  iteration = outer_iteration;
  const bool succeeded = record.info().succeeded(result) && record.succeeded();
  if (api::info(function).does(api::Effect::loads_code)) last_executable = succeeded ? args[0] : 0;
  if (succeeded) note_results(record, *call);
  catch_up(record, args);
  if (succeeded) returning[kept.get()] = std::move(call);
  if (!overlaps) timeline_.pass();
}

// Packets are written straight into rings, so no ring may be known once it is gone.
void Player::forget_what_ends(const log::Record& record, const Word* args) {
  const Function function = record.entry->function;
  if (function == Function::hsa_init) ++references_;
  const bool closes = function == Function::hsa_shut_down && --references_ <= 0;
  if (!closes && function != Function::hsa_queue_destroy) return;
  const std::lock_guard guard(lock_);
  std::erase_if(queues_,
                [&](const auto& queue) { return closes || api::to_word(queue.second) == args[0]; });
}

void Player::note_results(const log::Record& record, LiveCall& call) {
  const Function function = record.entry->function;
  const Word* args = call.args();
  if (hsa_queue_t* queue = call.note_new_queue()) {
    const std::lock_guard guard(lock_);
    queues_[queue->doorbell_signal.handle] = queue;
  } else if (function == Function::hsa_signal_group_create) {
    facts_.signal_group_sizes.set(*api::from_word<const Word*>(args[4]), args[0]);
  } else if (!record.args.empty() &&
             record.info().params().back().extent == api::Extent::function_table &&
             args[0] == HSA_EXTENSION_AMD_LOADER) {
    const auto* handed_out = api::from_word<void* const*>(args[3]);
    for (size_t i = 0; i < sizeof loader_ / sizeof(void*) && handed_out[i]; ++i) {
      reinterpret_cast<void**>(&loader_)[i] = handed_out[i];
    }
  }
}

void Player::catch_up(const log::Record& record, const Word* args) const {
  const std::string_view name = record.info().name;
  if (!record.returned() || record.args.empty() || args[0] == 0) return;
  if (name.starts_with("hsa_signal_load") || name.starts_with("hsa_signal_wait")) {
    const auto& signal = *api::from_word<const amd_signal_t*>(args[0]);
    wait_briefly_until([&] {
      return __atomic_load_n(&signal.value, __ATOMIC_ACQUIRE) <=
             static_cast<int64_t>(record.result);
    });
  } else if (name.starts_with("hsa_queue_load_read_index")) {
    const auto& queue = *api::from_word<const amd_queue_t*>(args[0]);
    wait_briefly_until([&] {
      return __atomic_load_n(&queue.read_dispatch_id, __ATOMIC_ACQUIRE) >= record.result;
    });
  }
}

void Player::write_packets(const KeptRecord& ring) {
  // The kernels' arguments are in the events that follow.
  size_t dispatches = 0;
  for (const model::RungPacket& packet : ring.packets())
    dispatches += model::type_of(packet) == HSA_PACKET_TYPE_KERNEL_DISPATCH;
  while (dispatches > 0) {
    const TimelineStep step = timeline_.wait(own_thread);
    if (!step.record || step.record->entry->kind != log::EntryKind::event) break;
    take_event(*step.record);
    dispatches -= step.record->entry->event == Event::work;
    timeline_.pass();
  }
  const std::lock_guard guard(lock_);
  const auto queue = queues_.find(translator_.word(Type::signal, ring.args[0]).value_or(0));
  if (queue == queues_.end()) return;
  for (model::RungPacket packet : ring.packets()) {
    // Its callback was the program's.
    if (model::is_marker(packet)) packet.bytes = {HSA_PACKET_TYPE_BARRIER_AND};
    if (packet.bytes[0] == HSA_PACKET_TYPE_INVALID) {
      const bool is_dispatch = model::type_of(packet) == HSA_PACKET_TYPE_KERNEL_DISPATCH;
      packet.bytes[0] = is_dispatch            ? HSA_PACKET_TYPE_KERNEL_DISPATCH
                        : packet.bytes[2] != 0 ? HSA_PACKET_TYPE_VENDOR_SPECIFIC
                                               : HSA_PACKET_TYPE_BARRIER_AND;
    }
    translator_.elements(Type::packet, packet.bytes);
    char* slot = static_cast<char*>(queue->second->base_address) +
                 packet.index % queue->second->size * packet.bytes.size();
    std::copy(packet.bytes.begin() + 2, packet.bytes.end(), slot + 2);
    __atomic_store_n(reinterpret_cast<uint16_t*>(slot),
                     api::load<uint16_t>(api::bytes_of(packet.bytes)), __ATOMIC_RELEASE);
  }
}

void Player::write_arguments(const log::Record& work) {
  const auto put = [&](Word recorded, std::string_view bytes) {
    if (const char* live = translator_.allocated(recorded, bytes.size())) {
      mock::with_own_memory(api::to_word(live), bytes.size(),
                            [&](char* to) { bytes.copy(to, bytes.size()); });
    }
  };
  const auto packet = api::load<hsa_kernel_dispatch_packet_t>(work.bytes(log::input_of(3)));
  const auto transfer = api::load<code::Transfer>(work.bytes(log::input_of(5)));
  if (transfer.is_fill()) put(transfer.from.address, work.bytes(log::input_of(4)));
  const std::string_view of_hips_kernel = work.bytes(log::input_of(7));
  std::string arguments(of_hips_kernel.empty() ? work.bytes(log::input_of(4)) : of_hips_kernel);
  translator_.pointers(arguments);
  put(api::to_word(packet.kernarg_address), arguments);
}

void Player::set_callback(const log::Record& record, Word* args) {
  const std::optional<size_t> callback = record.info().find_param(Role::callback);
  if (!callback || record.args[*callback] == 0) return;
  args[*callback] = api::to_word(
      api::callback_thunk_for<on_callback>(record.info().params()[*callback].callback));
  if (const std::optional<size_t> data = record.info().find_param(Role::user_data))
    args[*data] = record.args[*data];
}

Word Player::enter_callback(Function callback, Word* args) {
  if (callback == Function::intercept_handler) {
    api::from_word<hsa_amd_queue_intercept_packet_writer>(args[4])(
        api::from_word<const void*>(args[0]), args[1]);
    return 0;
  }
  if (callback == Function::signal_handler) {
    const auto handler = handlers_.find(args[1]);
    if (handler == handlers_.end()) return false;
    const size_t time = handler->second.fired++;
    return time < handler->second.stays.size() && handler->second.stays[time];
  }
  if (callback == Function::list_allocator || callback == Function::serialize_allocator) {
    const std::lock_guard guard(lock_);
    char* bytes = kept_bytes_.emplace_back(args[0] + sizeof(std::string), '\0').data();
    if (callback == Function::list_allocator) return api::to_word(bytes);
    *api::from_word<void**>(args[2]) = bytes;
    return HSA_STATUS_SUCCESS;
  }
  if (!iteration || api::outlives_its_call(callback)) return HSA_STATUS_SUCCESS;

  const TimelineStep step = timeline_.wait(own_thread);
  if (!step.record || step.is_end || step.record->entry->function != callback)
    return HSA_STATUS_SUCCESS;
  const std::span<const api::Param> params = api::info(callback).params();
  for (size_t i = 0; i < params.size(); ++i) {
    const bool is_handle = api::info(params[i].type).category == api::Category::handle;
    if (is_handle && !api::belongs_to_machine(params[i].type))
      translator_.add_handle(params[i].type, step.record->args[i], args[i]);
  }
  if (++nesting > kDeepestNesting) {
    report_and_exit(kExitTrouble, "cannot play the log: its callbacks nest past the limit of " +
                                      std::to_string(kDeepestNesting) + ". Record it again.");
  }
  timeline_.pass();
  take_steps(step.record.get());
  --nesting;
  return step.record->returned() ? step.record->result : Word{HSA_STATUS_ERROR_EXCEPTION};
}

const std::string& Player::load_code(std::string_view piece) {
  const std::lock_guard guard(lock_);
  std::string& code = kept_bytes_.emplace_back();
  log::Message message;
  if (piece.size() > log::content_piece_bytes(kLargestCodeObject)) return code;
  for (const log::Hash hash :
       log::items_of<log::Hash>(piece.substr(std::min(piece.size(), sizeof(uint64_t))))) {
    const auto blob = blobs_.find(hash);
    if (blob != blobs_.end())
      code += log::read_blob(blob_stream_, blob->second, hash, message).value_or("");
  }
  return code;
}

}  // namespace

size_t play(const std::string& log_path) { return Player(log_path).run(); }

}  // namespace hsarr::replayer
