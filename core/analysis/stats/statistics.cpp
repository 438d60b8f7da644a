#include "core/analysis/stats/statistics.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/analysis/work/work_text.h"

namespace hsarr::analysis {
namespace {

using log::Event;
using model::RegionKind;

// Asking is the only way to learn that an object lacks an attribute, or an executable a symbol. HIP
// asks so of every symbol that it loads.
bool is_a_probe(const log::Record& failed) {
  using api::Function;
  const Function function = failed.entry->function;
  if (!failed.is_call() || failed.threw() || function == Function::count) return false;
  if (failed.result == HSA_STATUS_ERROR_INVALID_SYMBOL_NAME) {
    return function == Function::hsa_executable_get_symbol ||
           function == Function::hsa_executable_get_symbol_by_name ||
           function == Function::hsa_code_object_get_symbol ||
           function == Function::hsa_code_object_get_symbol_from_name;
  }
  // With no room for the answer, the same status tells of a mistake.
  return failed.result == HSA_STATUS_ERROR_INVALID_ARGUMENT && !failed.args.empty() &&
         failed.info().params().back().extent == api::Extent::attribute && failed.args.back() != 0;
}

std::string_view share_of(const log::Entry& entry) {
  switch (entry.event) {
    case Event::count:
      return entry.kind == log::EntryKind::event ? "other events" : "calls and callbacks";
    case Event::kernel:
    case Event::work:
    case Event::work_time:
      return "dispatches and copies";
    case Event::samples:
      return "PC samples";
    case Event::write_set:
    case Event::write:
    case Event::claim:
    case Event::changes:
    case Event::flipped:
      return "what devices wrote";
    case Event::turn:
    case Event::pause:
    case Event::clock:
      return "turns and clocks";
    default:
      return "other events";
  }
}

// Of a call that copies or fills at once.
Word amount_of(const log::Record& call) {
  return call.arg(call.info().find_param("count") ? "count" : "size");
}

template <class Item, class Key>
void sort_largest_first(std::vector<Item>& items, Key key) {
  std::sort(items.begin(), items.end(), [&](const Item& a, const Item& b) {
    return std::tie(b.*key, a.name) < std::tie(a.*key, b.name);
  });
}

class Gatherer {
 public:
  explicit Gatherer(Input& input) : input_(input), entries_(input.header().entries.size()) {
    for (const log::Entry& entry : input.header().entries) {
      needs_a_look_.push_back(entry.kind == log::EntryKind::event || piece_with_code(entry.info) ||
                              api::info(entry.function).does(api::Effect::copies_at_once));
    }
  }

  Statistics run();

 private:
  void look_at(const log::Record& record);
  void add_event(const log::Record& event);
  void add_work(const log::Record& event, const RecordedWork& work);
  void add_times(const log::event::WorkTime& time);
  void add_memory(const model::RegionIdentity& region, bool is_new);
  void list_functions();
  void list_space();

  Input& input_;
  Statistics result_;
  std::vector<Tally> entries_;
  std::vector<uint8_t> needs_a_look_;
  std::map<uint32_t, uint64_t> copying_since_;  // by thread, in a call that copies at once
  std::set<log::Hash> code_blobs_;
  DeviceLog device_{DeviceLog::History::dropped};
  std::map<std::string_view, Tally> kernels_;
  std::map<std::string, Tally> transfers_;
  std::map<uint64_t, Tally*> untimed_;          // by the number of the work
  std::map<uint64_t, std::string> pool_names_;  // by the tag of their regions
  std::map<std::string, MemoryUse> memory_;
  uint64_t in_pools_ = 0;
  uint64_t bytes_beneath_tools_ = 0;
};

Statistics Gatherer::run() {
  const log::Entry* const first_entry = input_.header().entries.data();
  std::set<uint32_t> threads;
  std::array<uint64_t, 256> recent_threads{};  // each plus one, to keep off that set
  uint64_t start = UINT64_MAX;
  uint64_t end = 0;
  input_.include_calls_beneath_tools();
  while (const log::Record* record = input_.next()) {
    if (record->is_beneath_tools()) {
      result_.calls_beneath_tools += record->repeat;
      bytes_beneath_tools_ +=
          sizeof(log::RawRecord) + record->args.size_bytes() + record->pieces.size_bytes();
      continue;
    }
    if (uint64_t& recent = recent_threads[record->thread % 256]; recent != record->thread + 1ULL) {
      recent = record->thread + 1ULL;
      threads.insert(record->thread);
    }
    start = std::min(start, record->start);
    end = std::max(end, record->end);
    const size_t index = record->entry - first_entry;
    Tally& tally = entries_[index];
    tally.count += record->repeat;
    tally.bytes += sizeof(log::RawRecord) + record->args.size_bytes() + record->pieces.size_bytes();
    if (has_failed(*record)) {
      tally.failures += record->repeat;
      if (is_a_probe(*record)) tally.probes += record->repeat;
    }
    if (record->returned() || record->threw()) {
      const uint64_t time = record->end - record->start;
      tally.timed += record->repeat;
      tally.time += time;
      if (time > tally.longest) tally.longest = std::max(tally.longest, time / record->repeat);
    }
    if (needs_a_look_[index] != 0) look_at(*record);
  }
  result_.threads = threads.size();
  result_.duration = end - std::min(start, end);

  list_functions();
  list_space();
  for (auto& [name, tally] : kernels_) {
    tally.name = whole_kernel_text(name);
    tally.short_name = kernel_text(name);
    result_.kernels.push_back(tally);
  }
  for (auto& [name, tally] : transfers_) {
    tally.name = name;
    result_.transfers.push_back(tally);
  }
  for (const auto& [name, use] : memory_) result_.memory.push_back(use);
  for (auto* list :
       {&result_.functions, &result_.callbacks, &result_.kernels, &result_.transfers}) {
    sort_largest_first(*list, &Tally::time);
  }
  sort_largest_first(result_.memory, &MemoryUse::peak);
  sort_largest_first(result_.space, &Tally::bytes);
  return std::move(result_);
}

void Gatherer::look_at(const log::Record& record) {
  if (record.entry->kind == log::EntryKind::event) return add_event(record);
  if (const std::optional<log::Piece> piece = piece_with_code(record.info())) {
    for (const log::Hash hash : blobs_of_code(record.bytes(*piece))) code_blobs_.insert(hash);
  } else if (record.succeeded() && !record.by_tool() && amount_of(record) != 0) {
    copying_since_[record.thread] = record.start;
  }
}

void Gatherer::add_event(const log::Record& event) {
  if (event.entry->event == Event::region_end) {
    if (const RecordedRegion* region = device_.ended_by(event)) add_memory(region->identity, false);
  }
  device_.add(event);
  if (event.entry->event == Event::runtime_opened) {
    for (auto& [name, use] : memory_) use.at_end = 0;
    in_pools_ = 0;
  } else if (event.entry->event == Event::work) {
    add_work(event, device_.works().back());
  } else if (const auto time = event.as<log::event::WorkTime>()) {
    add_times(*time);
  } else if (const auto object = event.as<log::event::ObjectName>()) {
    pool_names_[log::hash_of(object->name).low] = object->name;
  } else if (const auto region = event.as<log::event::RegionStart>()) {
    add_memory({region->kind, region->size, region->tag}, true);
  } else if (const auto gap = event.as<log::event::Gap>()) {
    result_.gaps.emplace_back(gap->reason);
  } else if (const auto samples = event.as<log::event::Samples>()) {
    auto use = std::ranges::find(result_.sampling, samples->gpu, &SampleUse::gpu);
    if (use == result_.sampling.end())
      use = result_.sampling.insert(use, {std::string(samples->gpu)});
    use->deliveries += !samples->is_continued;
    use->flushed += !samples->is_continued && samples->was_flushed;
    use->samples += samples->count();
    use->lost += samples->lost;
  }
}

void Gatherer::add_work(const log::Record& event, const RecordedWork& work) {
  Tally& tally = work.transfer ? transfers_[direction_of(work)] : kernels_[work.kernel];
  ++tally.count;
  if (work.transfer) {
    const code::Box& extent = work.transfer->extent;
    tally.bytes += extent.width * extent.height * extent.depth;
  }
  // Such a copy is logged when it is over, and took what its call did.
  const auto since = copying_since_.find(event.thread);
  if (since != copying_since_.end() && event.as<log::event::Submission>()->queue == 0) {
    return tally.add_time(event.start - copying_since_.extract(since).mapped());
  }
  untimed_.emplace_hint(untimed_.end(), work.number, &tally);
  if (untimed_.size() > kMostUntimed) untimed_.erase(untimed_.begin());
}

void Gatherer::add_times(const log::event::WorkTime& time) {
  for (const uint64_t number : log::items_of<uint64_t>(time.works)) {
    const auto work = untimed_.extract(number);
    if (!work) continue;
    work.mapped()->add_time(time.nanoseconds);
    work.mapped()->estimated += time.is_measured ? 0 : 1;
  }
}

void Gatherer::add_memory(const model::RegionIdentity& region, bool is_new) {
  const bool is_in_pool = region.kind <= RegionKind::device;
  const std::string name = is_in_pool                          ? pool_names_[region.tag]
                           : region.kind == RegionKind::locked ? "locked"
                           : region.kind == RegionKind::code   ? "code"
                                                               : "mapped";
  MemoryUse& use = memory_.try_emplace(name, MemoryUse{name}).first->second;
  const uint64_t change = is_new ? region.size : -region.size;
  use.allocations += is_new;
  use.at_end += change;
  use.peak = std::max(use.peak, use.at_end);
  if (is_in_pool) in_pools_ += change;
  result_.peak_memory = std::max(result_.peak_memory, in_pools_);
}

void Gatherer::list_functions() {
  for (size_t i = 0; i < entries_.size(); ++i) {
    const log::Entry& entry = input_.header().entries[i];
    Tally& tally = entries_[i];
    if (tally.count == 0 || entry.kind == log::EntryKind::event) continue;
    tally.name = entry.info.name;
    (entry.kind == log::EntryKind::call ? result_.functions : result_.callbacks).push_back(tally);
    if (entry.kind != log::EntryKind::call) continue;
    result_.calls += tally.count;
    result_.failures += tally.failures;
    result_.probes += tally.probes;
  }
}

void Gatherer::list_space() {
  std::map<std::string_view, uint64_t> shares;
  for (size_t i = 0; i < entries_.size(); ++i) {
    shares[share_of(input_.header().entries[i])] += entries_[i].bytes;
  }
  for (const auto& [hash, position] : input_.reader().blobs()) {
    shares[code_blobs_.contains(hash) ? "code objects" : "what devices wrote"] +=
        input_.blob(hash).value_or("").size();
  }
  shares["calls beneath tools"] = bytes_beneath_tools_;
  log::ChunkStream stream(input_.path());
  log::Message header;
  stream.next(header);
  shares["the machine and the catalog"] = header.words.size() * sizeof(Word);
  result_.file_size = stream.file_size();
  for (const auto& [name, bytes] : shares) {
    if (bytes != 0) result_.space.push_back({.name = std::string(name), .bytes = bytes});
  }
}

}  // namespace

Statistics gather_statistics(Input& input) { return Gatherer(input).run(); }

}  // namespace hsarr::analysis
