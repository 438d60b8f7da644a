// Matches the program's work with the log's. pacing.cpp decides how long work and threads wait.
#include "replayer/device/device_replay.h"

#include <fmt/format.h>
#include <hsarr/api/value.h>

#include "core/base/libraries.h"
#include "core/interpose/layer.h"
#include "core/interpose/live_work.h"
#include "replayer/device/work_text.h"

namespace hsarr::replayer {
namespace {

using api::Effect;
using model::Work;

constexpr std::string_view kRemedy =
    "If the program has changed, record it again. If its work depends on timing or on the order of "
    "its threads, record and replay it with --exact.";

std::pair<Word, Word> key_of_copy(Function function, const Word* words, const Work& copy) {
  if (function != Function::hsa_amd_memory_async_copy_rect) {
    return {copy.transfer->to.address, copy.transfer->from.address};
  }
  const api::Args args(function, words);
  return {api::to_word(args.get<const hsa_pitched_ptr_t*>("dst")->base),
          api::to_word(args.get<const hsa_pitched_ptr_t*>("src")->base)};
}

std::pair<Word, Word> key_of_dispatch(const hsa_kernel_dispatch_packet_t& packet) {
  return {packet.kernel_object, api::to_word(packet.kernarg_address)};
}

hsa_kernel_dispatch_packet_t as_dispatch(const model::RungPacket& packet) {
  return api::load<hsa_kernel_dispatch_packet_t>(api::bytes_of(packet.bytes));
}

}  // namespace

DeviceReplay::DeviceReplay(IndexedLog& indexed, Verdicts& verdicts)
    : indexed_(indexed),
      verdicts_(verdicts),
      pairs_(indexed.device),
      queue_(indexed.device),
      restorer_(indexed.blobs, map_, pairs_, verdicts, indexed.header.format_version),
      inputs_(map_, pairs_, verdicts, indexed.header.format_version,
              [this] { return is_in_order(); }),
      changes_(indexed.device, restorer_, inputs_, verdicts) {}

// No other thread is in the runtime while it opens.
void DeviceReplay::open(const interpose::RuntimeFacts& facts, bool is_exact) {
  ++openings_;
  mock::take_samples_from(this);
  for (const auto& regions : {map_.regions().allocations(), map_.regions().locks()}) {
    for (const model::RegionPtr& region : regions) {
      pairs_.remove(region);
      restorer_.stop_checking(region.get());
    }
  }
  submitted_.clear();
  started_.clear();
  inputs_.clear();
  doorbells_.forget_all();
  changes_.clear();
  overtaken_queues_.clear();
  map_.open(facts);
  is_open_ = true;
  is_exact_ = is_exact;
  const auto is_amds = [](const dl_phdr_info& library) {
    return std::strstr(library.dlpi_name, "libamdhip64") ||
           std::strstr(library.dlpi_name, "libamdocl");
  };
  has_hip_ = !loaded_libraries(is_amds).empty();
  if (!is_played_) mock::hold_work_for(this);
}

void DeviceReplay::close() {
  const Lock lock(lock_);
  end_regions(lock);
  is_open_ = false;
}

void DeviceReplay::expect_play() {
  const Lock lock(lock_);
  is_played_ = true;
  queue_.drop_cpu_copies();
}

bool DeviceReplay::is_in_order() const {
  const DeviceLog& log = indexed_.device;
  const bool has_callbacks = has_hip_ ? log.has_signalling_handlers() : log.has_handlers();
  return is_exact_ || !(log.is_threaded() || has_callbacks || interpose::has_started_threads());
}

// Once a later slot has been rung, a packet can run as soon as it is written, and so before it has
// been matched.
bool DeviceReplay::may_start(const hsa_kernel_dispatch_packet_t& dispatch) {
  const Lock lock(lock_);
  return overtaken_queues_.empty() || submitted_.contains(key_of_dispatch(dispatch));
}

void DeviceReplay::end_region(const Lock& /*lock*/, const model::Region* live) {
  const RecordedRegion* recorded = pairs_.of(live);
  if (!recorded) return;
  changes_.apply_up_to_reached_time();
  changes_.end_region(*recorded);
  // HIP unlocks memory when it next gets round to it, and the program may have reused it by then.
  if (live->kind() != model::RegionKind::locked || (pairs_.is_confirmed(recorded) && !has_hip_))
    inputs_.end_region(*recorded);
}

void DeviceReplay::end_regions(const Lock& lock) {
  for (const auto& regions : {map_.regions().allocations(), map_.regions().locks()}) {
    for (const model::RegionPtr& region : regions) end_region(lock, region.get());
  }
}

void DeviceReplay::finish(const Lock& /*lock*/, const Matched& matched) {
  const RecordedWork& work = *matched.recorded;
  restorer_.keep_first_contents_from(work, matched.words);
  restorer_.restore(work, matched.transfer);
  for (const Restorer::StreamWord& word : matched.words) changes_.note_stream_word(work, word);
  changes_.finishing(work);
  inputs_.finished(work);
  ++finished_;
  polling_.clear();
  work_moved_.notify_all();
}

void DeviceReplay::transfer_at_once(const Lock& lock, const Work& work,
                                    const std::function<void()>& move) {
  const RecordedWork* recorded = match(lock, work, interpose::lineage_of_this_thread());
  if (recorded) inputs_.started(*recorded);
  move();
  if (recorded) finish(lock, {recorded, work.transfer});
}

bool DeviceReplay::copy_by_cpu(void* to, const void* from, size_t size) {
  if (indexed_.header.format_version == 1) return false;
  const interpose::Nested nested(interpose::Owner::tool);
  {
    const Lock lock(lock_);
    const std::optional<Work> copy = interpose::describe_cpu_copy(to, from, size, map_);
    if (!copy) return false;
    transfer_at_once(lock, *copy, [&] { std::memcpy(to, from, size); });
  }
  keep_pace();
  return true;
}

bool DeviceReplay::concerns(const api::FunctionInfo& function) {
  return interpose::Doorbells::concerns(function) || model::Resources::param_of(function) ||
         function.does(Effect::polls_signal, Effect::waits, Effect::copies, Effect::copies_at_once,
                       Effect::allocates, Effect::frees, Effect::loads_code, Effect::subtracts);
}

uint32_t DeviceReplay::thread_number() {
  const std::string_view lineage = interpose::lineage_of_this_thread();
  const Lock lock(lock_);
  thread_local size_t number = 0;
  if (number >= lineages_.size() || lineages_[number] != lineage) {
    number = lineages_.size();
    lineages_.emplace_back(lineage);
  }
  return number;
}

Word DeviceReplay::forward(Function function, const Word* args) {
  const api::FunctionInfo& info = api::info(function);
  const bool is_programs = interpose::this_thread.owner == interpose::Owner::program;
  if (is_programs && info.does(Effect::subtracts) &&
      analysis::ends_a_callback(info, interpose::lineage_of_this_thread())) {
    const Lock lock(lock_);
    changes_.after_callback();
  }
  if (interpose::Doorbells::concerns(info)) {
    interpose::WatchedQueue* const queue = doorbells_.before(function, args);
    if (queue) ring(*queue, api::Args(info, args)["value"], is_programs);
    const Word result = interpose::forward(function, args);
    if (!info.does(Effect::rings)) doorbells_.after(function, args, result, thread_number());
    if (queue && is_programs) keep_pace();
    return result;
  }
  if (!is_programs || info.does(Effect::subtracts)) return interpose::forward(function, args);
  if (info.does(Effect::polls_signal, Effect::waits)) {
    if (changes_.is_watching()) before_poll(*args);
    const int waits = info.does(Effect::waits) ? 1 : 0;
    waits_in_progress_ += waits;
    const Word result = interpose::forward(function, args);
    waits_in_progress_ -= waits;
    const bool is_one_signal = info.params().front().type == api::Type::signal;
    note_seen(is_one_signal ? std::optional(api::Args(info, args).subject()) : std::nullopt);
    return result;
  }
  if (info.does(Effect::copies, Effect::copies_at_once)) catch_up();
  before(function, args);
  const Word result = interpose::forward(function, args);
  if (result == HSA_STATUS_SUCCESS) after(function, args);
  if (info.does(Effect::copies, Effect::copies_at_once)) keep_pace();
  return result;
}

void DeviceReplay::before_handler() {
  note_seen(std::nullopt);
  const Lock lock(lock_);
  changes_.overtaken_callbacks.before_handler();
}

void DeviceReplay::note_seen(std::optional<Word> signal) {
  if (!is_checking_ && !is_exact_) return;
  const Lock lock(lock_);
  changes_.apply_up_to_reached_time();
  restorer_.note_signal_seen(signal);
  is_checking_ = restorer_.is_checking();
}

std::optional<model::RegionIdentity> DeviceReplay::region_at(uint64_t address) {
  const Lock lock(lock_);
  const model::RegionPtr region = map_.regions().find(address);
  return region ? std::optional(region->identity) : std::nullopt;
}

void DeviceReplay::match_dispatch(const Lock& lock, const model::RungPacket& packet,
                                  std::optional<std::string_view> thread) {
  const Work work = interpose::describe_dispatch(packet, map_);
  const RecordedWork* const recorded = match(lock, work, thread);
  if (!recorded) return;
  Matched matched{recorded, work.transfer, restorer_.words_of(work)};
  for (const Restorer::StreamWord& word : matched.words) changes_.expect_stream_word(word);
  submitted_.insert({key_of_dispatch(work.packet), std::move(matched)});
}

void DeviceReplay::ring(interpose::WatchedQueue& queue, Word value, bool is_programs) {
  const uint32_t thread = thread_number();
  const std::lock_guard queue_guard(queue.lock());
  std::vector<model::RungPacket> packets;
  queue.take_packets(value, thread, packets);
  if (!is_programs) return;
  if (std::ranges::count(packets, HSA_PACKET_TYPE_KERNEL_DISPATCH, model::type_of) != 0) catch_up();
  const Lock lock(lock_);
  for (const model::RungPacket& packet : packets) {
    // A program may ring one queue both with calls and without.
    const bool is_matched =
        packet.index != value && plainly_rung_.contains(key_of_dispatch(as_dispatch(packet)));
    if (model::type_of(packet) == HSA_PACKET_TYPE_KERNEL_DISPATCH && !is_matched) {
      match_dispatch(lock, packet, lineages_[packet.author]);
    }
    if (const Word signal = model::completion_signal_of(packet)) {
      restorer_.note_signal_submitted(signal);
    }
  }
  plainly_rung_.clear();
  if (queue.has_overtaken_slots(thread)) {
    overtaken_queues_.insert(&queue);
  } else {
    overtaken_queues_.erase(&queue);
  }
}

void DeviceReplay::before(Function function, const Word* args) {
  const Lock lock(lock_);
  if (api::info(function).does(Effect::frees)) {
    for (const model::RegionPtr& region : map_.note_free(function, args)) {
      end_region(lock, region.get());
      restorer_.stop_checking(region.get());
      pairs_.remove(region);
      map_.remove(region);
    }
  }
  if (!api::info(function).does(Effect::copies)) return;
  for (const Work& work : interpose::describe_transfers(function, args)) {
    const RecordedWork* recorded = match(lock, work, interpose::lineage_of_this_thread());
    // A copy that was refused in the recording is refused here too, and never reaches the device.
    if (recorded && !recorded->was_refused) {
      submitted_.insert({key_of_copy(function, args, work), {recorded, work.transfer}});
    }
    restorer_.note_signal_submitted(work.completion_signal);
  }
}

void DeviceReplay::after(Function function, const Word* args) {
  const api::FunctionInfo& info = api::info(function);
  std::optional<model::Region> code;
  if (info.does(Effect::loads_code))
    code = map_.read_loaded_code(api::Args(info, args)["executable"]);
  const Lock lock(lock_);
  if (code) {
    pairs_.add(map_.add_code(std::move(*code)));
  } else if (info.does(Effect::allocates)) {
    if (const RecordedRegion* recorded = pairs_.add(map_.add_allocation(function, args))) {
      restorer_.restore_first_contents(*recorded);
      if (!is_played_ && !is_exact_) changes_.begin_region(*recorded);
    }
  } else if (model::Resources::param_of(info)) {
    map_.follow_resource(function, args);
  } else if (info.does(Effect::copies_at_once)) {
    for (const Work& work : interpose::describe_transfers(function, args))
      transfer_at_once(lock, work, [] {});
  }
}

std::optional<WorkQueue::Match> DeviceReplay::take(const Lock& /*lock*/, const Work& work,
                                                   std::optional<std::string_view> thread) {
  const auto compare = [&](const RecordedWork& recorded, bool may_pair_again) {
    return WorkMatch(recorded, work, map_, pairs_, may_pair_again, verdicts_.suppressions());
  };
  if (!thread) return queue_.take_plainly_rung(compare);
  const std::string present(pairs_.thread_as(*thread));
  if (auto match = queue_.take(present, compare)) return match;

  // A thread that has yet to show which recorded one it is may be any that is still free.
  if (*thread == "main" || settled_threads_.contains(*thread)) return std::nullopt;
  for (const std::string_view other : queue_.free_threads()) {
    if (other == "main") continue;
    pairs_.pair_threads(*thread, other);
    if (auto match = queue_.take_own(other, compare)) return match;
  }
  pairs_.pair_threads(*thread, present);
  return std::nullopt;
}

const RecordedWork* DeviceReplay::match(const Lock& lock, const Work& work,
                                        std::optional<std::string_view> thread) {
  const std::optional<WorkQueue::Match> found = take(lock, work, thread);
  if (!found) {
    report_mismatch(lock, work, thread);
    return nullptr;
  }
  if (thread && found->work.author == pairs_.thread_as(*thread) &&
      queue_.is_taken(found->work.author) && !settled_threads_.contains(*thread)) {
    settled_threads_.emplace(*thread);
  }
  update_progress(lock);
  for (const Pairing& pairing : found->comparison.pairings()) {
    pairs_.confirm(pairing);
    if (indexed_.header.format_version > 1) restorer_.restore_first_contents(*pairing.recorded);
  }
  report_doubts(*found);
  changes_.apply_before(found->work);
  inputs_.submitted(found->work, work);
  changes_.submitted(found->work);
  ++activity_;
  restorer_.expect_untouched_until_seen(found->work);
  is_checking_ = restorer_.is_checking();
  work_moved_.notify_all();
  if (thread == interpose::lineage_of_this_thread()) note_own_work(lock, found->work);
  return &found->work;
}

void DeviceReplay::report_doubts(const WorkQueue::Match& match) {
  std::string changes;
  std::string lines;
  for (const Difference& doubt : match.comparison.doubts()) {
    if (!verdicts_.is_new(doubt.suppression)) continue;
    changes += fmt::format("  {} is {}, and was {}\n", doubt.field, doubt.actual, doubt.expected);
    lines += "\n" + doubt.suppression;
  }
  if (lines.empty()) return;
  verdicts_.doubt(fmt::format(
      "results may be wrong: at call {}, kernel {} has other arguments, and its code does not show "
      "whether that matters.\n{}If it is only padding or a host pointer, put this in a file, and "
      "replay with --suppress FILE:{}",
      match.work.call, kernel_text(match.work.kernel), changes, lines));
}

void DeviceReplay::report_mismatch(const Lock& /*lock*/, const Work& work,
                                   std::optional<std::string_view> live_thread) {
  const std::string actual = work_text(work, map_, pairs_);
  const std::string_view thread = live_thread ? pairs_.thread_as(*live_thread) : "";
  const RecordedWork* expected = queue_.next_of(live_thread ? std::optional(thread) : std::nullopt);
  std::optional<Difference> difference;
  if (expected) {
    difference =
        WorkMatch(*expected, work, map_, pairs_, false, verdicts_.suppressions()).difference();
  }
  if (!difference) {
    return verdicts_.diverge(fmt::format(
        "on {}: extra work, after all that the log has for it.\n  actual:   {}\n{}{}{}",
        live_thread ? fmt::format("thread {}", thread) : "a queue that is rung by plain stores",
        actual, indexed_.records_around(indexed_.calls), kRemedy, indexed_.note_on_early_end()));
  }
  verdicts_.diverge(fmt::format(
      "at call {} on thread {}: the work is not what was recorded.\n  expected: {}\n  actual:   "
      "{}\n"
      "  first difference: {} is {}, and was {}\n{}{}",
      expected->call, api::printable(expected->author),
      work_text(*expected, work.kernel ? &work.kernel->kernel : nullptr), actual, difference->field,
      difference->actual, difference->expected, indexed_.records_around(expected->call), kRemedy));
}

std::optional<uint64_t> DeviceReplay::work_started(const mock::DeviceWork& work) {
  const Lock lock(lock_);
  const WorkKey key = work.dispatch
                          ? key_of_dispatch(*work.dispatch)
                          : WorkKey{api::to_word(work.destination), api::to_word(work.source)};
  // No call announces a doorbell that is rung by a plain store, but the kernel is the program's.
  if (work.dispatch && queue_.has_plain_rings() && !submitted_.contains(key) &&
      map_.kernel_at(work.dispatch->kernel_object)) {
    model::RungPacket packet{};
    api::bytes_of(*work.dispatch).copy(packet.bytes.data(), packet.bytes.size());
    match_dispatch(lock, packet, std::nullopt);
    plainly_rung_.insert(key);
  }
  const auto found = submitted_.lower_bound(key);
  if (found == submitted_.end() || found->first != key) return std::nullopt;  // a tool's own
  const Matched& matched = started_[work.id] = found->second;
  submitted_.erase(found);
  inputs_.started(*matched.recorded);
  changes_.started(*matched.recorded);
  return matched.recorded->duration;
}

void DeviceReplay::work_completing(const mock::DeviceWork& work) {
  const Lock lock(lock_);
  const auto node = started_.extract(work.id);
  if (!node) return;
  const RecordedWork* const recorded = node.mapped().recorded;
  finish(lock, node.mapped());
  if (indexed_.ends_early && !recorded->duration) {
    verdicts_.doubt(
        "unfinished work",
        fmt::format("results may be wrong: the log ended early, before the work of call {} "
                    "was over, so it lacks what that wrote.",
                    recorded->call));
  }
}

const std::vector<model::RecordedDelivery>* DeviceReplay::deliveries(const std::string& gpu) {
  const Lock lock(lock_);
  return indexed_.samples.deliveries(openings_, gpu);
}

uint64_t DeviceReplay::recorded_number(uint64_t work) {
  const Lock lock(lock_);
  const auto found = started_.find(work);
  return found == started_.end() ? 0 : found->second.recorded->number;
}

void DeviceReplay::update_progress(const Lock& /*lock*/) {
  if (!progress_ || borrowed_work_ == queue_.size()) return;
  const RecordedWork* next = queue_.next_of(std::nullopt);
  progress_->next_call = next ? next->call : 0;
  progress_->work_left = queue_.size();
}

void DeviceReplay::report_progress_to(log::ReplayProgress& progress, bool is_borrowed) {
  const Lock lock(lock_);
  progress_ = &progress;
  if (is_borrowed) borrowed_work_ = queue_.size();
  update_progress(lock);
}

void DeviceReplay::expect_end() {
  const Lock lock(lock_);
  if (borrowed_work_ == queue_.size()) return;
  for (const auto& [key, matched] : submitted_) {
    if (!matched.recorded->has_results() || changes_.is_holding()) continue;
    verdicts_.doubt(
        "unfinished",
        fmt::format("results may be wrong: the work of call {} never reached the device "
                    "as the program submitted it, so what it wrote was not restored.",
                    matched.recorded->call));
  }
  if (const RecordedWork* missing = queue_.next_of(std::nullopt)) {
    verdicts_.diverge(fmt::format(
        "at call {} on thread {}: missing work. The program ended with {} of the log's dispatches "
        "and copies not done.\n  expected: {}\n{}{}",
        missing->call, api::printable(missing->author), queue_.size(), work_text(*missing, nullptr),
        indexed_.records_around(missing->call), kRemedy));
  } else if (is_open_) {
    end_regions(lock);
  }
}

}  // namespace hsarr::replayer
