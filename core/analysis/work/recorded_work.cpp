#include "core/analysis/work/recorded_work.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/analysis/work/names.h"

namespace hsarr::analysis {

using log::Event;
using log::input_of;
using model::RegionKind;

const RecordedRegion* RecordedWork::subject() const {
  for (const RecordedRegion* side : {to.inside, from.inside}) {
    if (side && side->kind() == RegionKind::device) return side;
  }
  for (const auto& [offset, pointer] : pointers) {
    if (pointer.region()->kind() != RegionKind::code) return pointer.region();
  }
  return nullptr;
}

void DeviceLog::add(const log::Record& record) {
  Thread& thread = threads_[record.thread];
  if (thread.lineage.empty()) thread.lineage = record.lineage;
  if (record.is_call()) return add_call(record, thread);
  switch (record.entry->event) {
    case Event::runtime_opened:
      current_ = {};
      alive_.clear();
      break;
    case Event::region:
      return add_region(record);
    case Event::region_end:
      return remove_region(record);
    case Event::kernel:
      kernels_[record.args[0]] = *kernel_names_.emplace(record.bytes(input_of(1))).first;
      break;
    case Event::work:
      return add_work(record);
    case Event::work_time:
      for (const uint64_t number : log::items_of<uint64_t>(record.bytes(input_of(2)))) {
        if (RecordedWork* work = find_work(number)) work->duration = record.args[0];
      }
      break;
    case Event::write_set:
      if (history_ == History::kept) add_write_set(record);
      break;
    case Event::write:
      if (!thread.writes) break;
      thread.writes->parts.push_back({record.args[0], std::string(record.bytes(input_of(1))),
                                      std::string(record.bytes(input_of(2)))});
      break;
    default:
      break;
  }
}

void DeviceLog::add_call(const log::Record& record, Thread& thread) {
  const std::string_view noun = noun_of_new_memory(record);
  const uint64_t count = noun.empty() ? 0 : ++name_counts_[noun];
  if (record.by_tool()) return;
  if (count != 0) thread.latest_memory = fmt::format("{}#{}", noun, count);
  thread.latest_call = record.number;
  thread.latest_call_failed = record.returned() && !record.succeeded();
}

void DeviceLog::add_region(const log::Record& record) {
  const auto added = std::make_shared<RecordedRegion>();
  if (history_ == History::kept) regions_.push_back(added);
  alive_[added.get()] = added;
  RecordedRegion& region = *added;
  const auto kind = static_cast<RegionKind>(record.args[2]);
  const std::string& lineage = threads_[record.thread].lineage;
  region.identity = {kind, record.args[1], record.args[3], kind == RegionKind::code ? "" : lineage,
                     record.args[4]};
  region.base = record.args[0];
  region.call = threads_[record.thread].latest_call;
  region.name = kind == RegionKind::code ? fmt::format("code#{}", ++name_counts_["code"])
                                         : threads_[record.thread].latest_memory;
  device_threads_.insert(lineage);
  current_.add(&region);
}

RecordedRegion* DeviceLog::ended_by(const log::Record& event) const {
  RecordedRegion* ended = nullptr;
  if (static_cast<RegionKind>(event.args[1]) != RegionKind::locked) {
    ended = current_.find(event.args[0]);
  } else {
    for (RecordedRegion* lock : current_.locks()) {
      if (lock->base == event.args[0]) ended = lock;
    }
  }
  return ended;
}

void DeviceLog::remove_region(const log::Record& record) {
  RecordedRegion* ended = ended_by(record);
  if (!ended) return;
  current_.remove(ended);
  alive_.erase(ended);
}

RecordedRegion* DeviceLog::region_at_base(uint64_t base) const {
  for (auto lock = current_.locks().rbegin(); lock != current_.locks().rend(); ++lock) {
    if ((*lock)->base == base) return *lock;
  }
  return current_.find(base);
}

std::optional<model::RegionIdentity> DeviceLog::region_at(uint64_t address) const {
  const RecordedRegion* region = current_.find(address);
  return region ? std::optional(region->identity) : std::nullopt;
}

RecordedPointer DeviceLog::pointer_to(uint64_t address) const {
  RecordedPointer pointer{address, current_.find(address), current_.find(address - 1)};
  if (pointer.past == pointer.inside) pointer.past = nullptr;
  return pointer;
}

void DeviceLog::add_work(const log::Record& record) {
  if (history_ == History::dropped) works_.clear();
  RecordedWork& work = works_.emplace_back();
  work.number = record.args[0];
  work.was_refused = threads_[record.thread].latest_call_failed;
  work.call = threads_[record.thread].latest_call;
  work.author = threads_[record.args[1]].lineage;
  device_threads_.insert(work.author);
  work.packet = api::load<hsa_kernel_dispatch_packet_t>(record.bytes(input_of(3)));
  work.code = current_.find(work.packet.kernel_object);
  if (work.code) work.kernel = kernels_[work.packet.kernel_object];
  work.arguments = record.bytes(input_of(4));
  if (const std::string_view transfer = record.bytes(input_of(5)); !transfer.empty()) {
    work.transfer = api::load<code::Transfer>(transfer);
    work.to = pointer_to(work.transfer->to.address);
    if (!work.transfer->is_fill()) work.from = pointer_to(work.transfer->from.address);
  }
  for (uint32_t at = 0; !work.transfer && at + sizeof(Word) <= work.arguments.size();
       at += sizeof(Word)) {
    const RecordedPointer pointer =
        pointer_to(api::load<Word>(std::string_view(work.arguments).substr(at)));
    if (!pointer.region()) continue;
    work.pointers[at] = pointer;
    pointer.region()->is_kernel_operand |= !code::is_hip_builtin(work.kernel);
  }
  for (const auto& input : log::items_of<model::InputDigest>(record.bytes(input_of(6)))) {
    work.source_has_no_addresses |= input.region == model::kSourceHasNoAddresses;
    RecordedRegion* region = region_at_base(input.region);
    if (region || input.region == 0) work.input_digests.emplace_back(region, input.digest);
  }
}

RecordedWork* DeviceLog::find_work(uint64_t number) {
  const auto found =
      std::lower_bound(works_.begin(), works_.end(), number,
                       [](const RecordedWork& work, uint64_t n) { return work.number < n; });
  return found != works_.end() && found->number == number ? &*found : nullptr;
}

void DeviceLog::add_write_set(const log::Record& record) {
  RecordedWrites& writes = writes_.emplace_back();
  threads_[record.thread].writes = &writes;
  const auto numbers = log::items_of<uint64_t>(record.bytes(input_of(1)));
  if (record.args[0] != 0) {
    writes.region = region_at_base(record.args[0]);
    if (!writes.region) return;
    if (numbers.empty()) {
      writes.region->leftovers = &writes;
    } else {
      writes.position = writes.region->writes.size();
      writes.region->writes.push_back(&writes);
    }
  }
  for (const uint64_t number : numbers) {
    if (RecordedWork* work = find_work(number)) work->writes.push_back(&writes);
  }
}

}  // namespace hsarr::analysis
