#include "replayer/device/device_replay.h"

#include <fmt/core.h>
#include <hsarr/api/value.h>

#include <algorithm>

#include "core/interpose/layer.h"
#include "core/interpose/live_work.h"
#include "replayer/device/work_text.h"

namespace hsarr::replayer {
namespace {

using interpose::DeviceMap;
using model::RegionKind;
using model::Work;

constexpr std::string_view kRemedy =
    "If the program has changed, record it again. If its work depends on timing or on the order of "
    "its threads, record and replay it with --exact.";

std::pair<Word, Word> key_of_copy(Function function, const Word* args) {
  if (function != Function::hsa_amd_memory_async_copy_rect) return {args[0], args[2]};
  const auto base = [](Word pitched) {
    return api::to_word(api::from_word<const hsa_pitched_ptr_t*>(pitched)->base);
  };
  return {base(args[0]), base(args[2])};
}

const RecordedRegion* earliest_of(const std::set<const RecordedRegion*>& regions) {
  return std::ranges::min(regions, {}, &RecordedRegion::call);
}

}  // namespace

DeviceReplay::DeviceReplay(IndexedLog& indexed, Verdicts& verdicts)
    : indexed_(indexed),
      verdicts_(verdicts),
      pairs_(indexed.device),
      queue_(indexed.device),
      restorer_(indexed.path, std::move(indexed.blobs), map_, pairs_, verdicts) {
  for (const auto& region : indexed.device.regions()) {
    if (region->kind() == RegionKind::code) code_to_load_.insert(region.get());
  }
}

// No other thread is in the runtime while it opens.
void DeviceReplay::open(const interpose::RuntimeFacts& facts) {
  for (const model::RegionPtr& region : map_.regions().allocations()) {
    pairs_.remove(region);
    restorer_.stop_checking(region.get());
  }
  for (const model::RegionPtr& lock : map_.regions().locks()) {
    pairs_.remove(lock);
    restorer_.stop_checking(lock.get());
  }
  submitted_.clear();
  started_.clear();
  doorbells_.forget_all();
  map_.open(facts);
}

bool DeviceReplay::concerns(Function function) {
  return interpose::Doorbells::concerns(function) ||
         api::info(function).does(api::Effect::polls_signal, api::Effect::waits) ||
         api::info(function).does(api::Effect::copies, api::Effect::copies_at_once) ||
         api::info(function).does(api::Effect::allocates) ||
         api::info(function).does(api::Effect::loads_code) ||
         api::info(function).does(api::Effect::frees);
}

uint32_t DeviceReplay::thread_number() {
  const std::string_view lineage = interpose::lineage_of_this_thread();
  const std::lock_guard guard(lock_);
  thread_local size_t number = 0;
  if (number >= lineages_.size() || lineages_[number] != lineage) {
    number = lineages_.size();
    lineages_.emplace_back(lineage);
  }
  return number;
}

Word DeviceReplay::forward(Function function, const Word* args) {
  const bool is_programs = interpose::this_thread.owner == interpose::Owner::program;
  if (interpose::Doorbells::concerns(function)) {
    if (interpose::WatchedQueue* queue = doorbells_.before(function, args))
      ring(*queue, args[1], is_programs);
    const Word result = interpose::forward(function, args);
    doorbells_.after(function, args, result, thread_number());
    return result;
  }
  if (!is_programs) return interpose::forward(function, args);
  if (api::info(function).does(api::Effect::polls_signal, api::Effect::waits)) {
    const Word result = interpose::forward(function, args);
    const bool is_one_signal = api::info(function).params()[0].type == api::Type::signal;
    note_seen(is_one_signal ? std::optional(args[0]) : std::nullopt);
    return result;
  }
  before(function, args);
  const Word result = interpose::forward(function, args);
  if (result == HSA_STATUS_SUCCESS) after(function, args);
  return result;
}

void DeviceReplay::before_handler() { note_seen(std::nullopt); }

void DeviceReplay::note_seen(std::optional<Word> signal) {
  if (!is_checking_) return;
  const std::lock_guard guard(lock_);
  restorer_.note_signal_seen(signal);
  is_checking_ = restorer_.is_checking();
}

std::optional<model::RegionIdentity> DeviceReplay::region_at(uint64_t address) {
  const std::lock_guard guard(lock_);
  const model::RegionPtr region = map_.regions().find(address);
  return region ? std::optional(region->identity) : std::nullopt;
}

uint64_t DeviceReplay::recorded_address(Function function, const Word* args) {
  const std::lock_guard guard(lock_);
  const RecordedRegion* recorded = pairs_.recorded_as(map_.next_identity(function, args));
  return recorded ? recorded->base : 0;
}

void DeviceReplay::ring(interpose::WatchedQueue& queue, Word value, bool is_programs) {
  const uint32_t thread = thread_number();
  const std::lock_guard queue_guard(queue.lock());
  std::vector<model::RungPacket> packets;
  queue.take_packets(value, thread, packets);
  if (!is_programs) return;
  const std::lock_guard guard(lock_);
  for (const model::RungPacket& packet : packets) {
    const auto fields = api::load<hsa_kernel_dispatch_packet_t>(api::bytes_of(packet.bytes));
    if (model::type_of(packet) == HSA_PACKET_TYPE_KERNEL_DISPATCH) {
      const Work work = interpose::describe_dispatch(packet, map_);
      if (const RecordedWork* recorded = match(work, lineages_[packet.author])) {
        submitted_.insert({{fields.kernel_object, api::to_word(fields.kernarg_address)},
                           {recorded, work.transfer}});
      }
    }
    if (const Word signal = model::completion_signal_of(packet))
      restorer_.note_signal_submitted(signal);
  }
}

void DeviceReplay::before(Function function, const Word* args) {
  const std::lock_guard guard(lock_);
  if (api::info(function).does(api::Effect::frees)) {
    for (const model::RegionPtr& region : map_.removed_by(function, args)) {
      restorer_.stop_checking(region.get());
      pairs_.remove(region);
      map_.remove(region);
    }
  } else if (api::info(function).does(api::Effect::copies, api::Effect::copies_at_once) &&
             !api::info(function).does(api::Effect::copies_at_once)) {
    const std::optional<Work> work = interpose::describe_transfer(function, args);
    if (const RecordedWork* recorded =
            work ? match(*work, interpose::lineage_of_this_thread()) : nullptr) {
      // A copy that was refused in the recording is refused here too, and never reaches the device.
      if (!recorded->was_refused)
        submitted_.insert({key_of_copy(function, args), {recorded, work->transfer}});
      restorer_.note_signal_submitted(work->completion_signal);
    }
  }
}

void DeviceReplay::after(Function function, const Word* args) {
  if (api::info(function).does(api::Effect::loads_code)) {
    if (auto code = map_.read_loaded_code(args[0])) add_code(std::move(*code));
    return;
  }
  const std::lock_guard guard(lock_);
  if (api::info(function).does(api::Effect::allocates)) {
    if (const RecordedRegion* recorded = pairs_.add(map_.add_allocation(function, args))) {
      restorer_.restore_leftovers(*recorded);
    }
  } else if (api::info(function).does(api::Effect::copies_at_once)) {
    const std::optional<Work> work = interpose::describe_transfer(function, args);
    if (const RecordedWork* recorded =
            work ? match(*work, interpose::lineage_of_this_thread()) : nullptr) {
      restorer_.restore(*recorded, work->transfer);
    }
  }
}

void DeviceReplay::add_code(DeviceMap::LoadedCode code) {
  const std::string first_kernel = code.kernels.empty() ? "" : std::string(code.kernels[0].name());
  const std::lock_guard guard(lock_);
  if (code_to_load_.erase(pairs_.add(map_.add_code(std::move(code)))) != 0) return;
  const RecordedRegion* expected = code_to_load_.empty() ? nullptr : earliest_of(code_to_load_);
  verdicts_.diverge(fmt::format(
      "on thread {}: the program loaded a code object{} that the recording did not load on that "
      "GPU.\n{}"
      "The log's results came from other device code. Record the program again.{}",
      interpose::lineage_of_this_thread(),
      first_kernel.empty() ? "" : ", with " + kernel_text(first_kernel) + ",",
      expected ? indexed_.records_around(expected->call) : "", indexed_.note_on_early_end()));
}

const RecordedWork* DeviceReplay::match(const Work& work, std::string_view thread) {
  const auto found = queue_.take(thread, [&](const RecordedWork& recorded, bool may_pair_again) {
    return WorkMatch(recorded, work, map_, pairs_, may_pair_again);
  });
  if (!found) {
    report_mismatch(work, thread);
    return nullptr;
  }
  for (const Pairing& pairing : found->comparison.pairings()) pairs_.confirm(pairing);
  if (const std::optional<Difference>& doubt = found->comparison.doubt()) {
    verdicts_.warn(std::string(found->work.kernel),
                   fmt::format("at call {}, {} of {} is {}, and was {}. That is harmless if it is "
                               "padding or a host pointer; "
                               "otherwise the results are those of the recorded arguments.",
                               found->work.call, doubt->field, kernel_text(found->work.kernel),
                               doubt->actual, doubt->expected));
  }
  check_inputs(found->work, work);
  restorer_.expect_untouched_until_seen(found->work);
  is_checking_ = restorer_.is_checking();
  return &found->work;
}

void DeviceReplay::check_inputs(const RecordedWork& recorded, const Work& work) {
  // Unfinished work may yet write what the recording had by then.
  const auto may_write = [](const auto& entry) {
    return !entry.second.recorded->writes.empty() || entry.second.transfer;
  };
  if (std::any_of(submitted_.begin(), submitted_.end(), may_write) ||
      std::any_of(started_.begin(), started_.end(), may_write)) {
    return;
  }
  for (const auto& [region, digest] : recorded.input_digests) {
    const Pairing* pairing = pairs_.of(region);
    std::optional<uint64_t> live;
    if (pairing && region->kind() != RegionKind::locked) {
      live = interpose::digest_of({pairing->live->base}, {pairing->live->size()}, map_);
    } else if (!region && work.transfer) {
      live = interpose::digest_of(work.transfer->from, work.transfer->extent, map_);
    }
    if (live.value_or(digest) == digest) continue;
    verdicts_.warn(
        "inputs", fmt::format("results may be wrong: at call {} ({}), the data in {} is not what "
                              "was recorded. Kernels do "
                              "not run in a replay, so the results are those of the recorded data.",
                              recorded.call, work_text(work, map_, pairs_),
                              region ? region->name : "the source"));
  }
}

void DeviceReplay::report_mismatch(const Work& work, std::string_view thread) {
  const std::string actual = work_text(work, map_, pairs_);
  const RecordedWork* expected = queue_.next_of(thread);
  if (!expected) {
    return verdicts_.diverge(
        fmt::format("on thread {}: extra work, after all that the log has for this thread.\n  "
                    "actual:   {}\n{}{}{}",
                    thread, actual, indexed_.records_around(indexed_.calls), kRemedy,
                    indexed_.note_on_early_end()));
  }
  const Difference difference = *WorkMatch(*expected, work, map_, pairs_, false).difference();
  verdicts_.diverge(fmt::format(
      "at call {} on thread {}: the work is not what was recorded.\n  expected: {}\n  actual:   "
      "{}\n"
      "  first difference: {} is {}, and was {}\n{}{}",
      expected->call, thread, work_text(*expected, work.kernel ? &work.kernel->kernel : nullptr),
      actual, difference.field, difference.actual, difference.expected,
      indexed_.records_around(expected->call), kRemedy));
}

std::optional<uint64_t> DeviceReplay::work_started(const mock::DeviceWork& work) {
  const std::lock_guard guard(lock_);
  const WorkKey key =
      work.dispatch
          ? WorkKey{work.dispatch->kernel_object, api::to_word(work.dispatch->kernarg_address)}
          : WorkKey{api::to_word(work.destination), api::to_word(work.source)};
  const auto found = submitted_.lower_bound(key);
  if (found == submitted_.end() || found->first != key) return std::nullopt;  // a tool's own
  const Matched& matched = started_[work.id] = found->second;
  submitted_.erase(found);
  return matched.recorded->duration;
}

void DeviceReplay::work_completing(const mock::DeviceWork& work) {
  const std::lock_guard guard(lock_);
  if (const auto node = started_.extract(work.id))
    restorer_.restore(*node.mapped().recorded, node.mapped().transfer);
}

void DeviceReplay::expect_end() {
  const std::lock_guard guard(lock_);
  for (const auto& [key, matched] : submitted_) {
    if (matched.recorded->writes.empty()) continue;
    verdicts_.warn("unfinished", fmt::format("results may be wrong: the work of call {} never "
                                             "reached the device as the program submitted it, "
                                             "so what it wrote was not restored.",
                                             matched.recorded->call));
  }
  if (const RecordedWork* missing = queue_.next_of(std::nullopt)) {
    verdicts_.diverge(
        fmt::format("at call {} on thread {}: missing work. The program ended with {} of the log's "
                    "dispatches and "
                    "copies not done.\n  expected: {}\n{}{}",
                    missing->call, api::printable(missing->author), queue_.size(),
                    work_text(*missing, nullptr), indexed_.records_around(missing->call), kRemedy));
  } else if (!code_to_load_.empty()) {
    const uint64_t call = earliest_of(code_to_load_)->call;
    verdicts_.diverge(
        fmt::format("at call {}: the program ended without loading a code object that the "
                    "recording loaded.\n{}{}",
                    call, indexed_.records_around(call), kRemedy));
  }
}

}  // namespace hsarr::replayer
