#include "core/analysis/work/recorded_work.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/analysis/work/input.h"
#include "core/analysis/work/names.h"
#include "core/code/module.h"

namespace hsarr::analysis {

namespace event = log::event;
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

void RecordedWork::replace_source_digest(uint64_t digest) {
  std::erase_if(input_digests, [](const auto& input) { return !input.first; });
  if (digest != 0) input_digests.emplace_back(nullptr, digest);
}

ByteSet RecordedWork::destination() const {
  return transfer && to.inside ? model::destination_in(*to.inside, *transfer) : ByteSet{};
}

void DeviceLog::add(const log::Record& record) {
  Thread& thread = threads_[record.thread];
  if (thread.lineage.empty()) thread.lineage = record.lineage;
  if (record.is_call()) return add_call(record, thread);
  has_handlers_ |= record.entry->function == api::Function::signal_handler && !record.by_tool();
  if (record.as<event::RuntimeOpened>()) {
    current_ = {};
    alive_.clear();
    resources_.clear();
  } else if (const auto object = record.as<event::ObjectName>()) {
    agent_tags_[object->handle] = log::hash_of(object->name).low;
  } else if (const auto start = record.as<event::RegionStart>()) {
    add_region(*start, thread);
  } else if (RecordedRegion* ended = ended_by(record)) {
    current_.remove(ended);
    alive_.erase(ended);
  } else if (const auto kernel = record.as<event::KernelName>()) {
    kernels_[kernel->kernel_object] = *kernel_names_.emplace(kernel->name).first;
  } else if (const auto submission = record.as<event::Submission>()) {
    add_work(*submission, thread);
    works_.back().submitted_at = works_.back().ended_at = record.start;
  } else if (const auto time = record.as<event::WorkTime>()) {
    for (const uint64_t number : log::items_of<uint64_t>(time->works)) {
      RecordedWork* const work = find_work(number);
      if (!work) continue;
      work->duration = time->nanoseconds;
      work->end = change_count_;
      work->works_by_its_end = works_.back().number;
      work->ended_at = std::max(record.start, work->submitted_at);
    }
  } else if (record.as<event::CpuCopy>()) {
    thread.copies_by_cpu = true;
  } else if (const auto late = record.as<event::LateSource>()) {
    if (RecordedWork* work = find_work(late->work)) work->replace_source_digest(late->digest);
  } else if (const auto origin = record.as<event::ThreadOrigin>()) {
    origins_[origin->origin] = thread.lineage;
  } else if (const auto ring = record.as<event::PlainRing>()) {
    thread.plainly_rung_queue = ring->queue;
    thread.plainly_rung_left = std::ranges::count(log::items_of<model::RungPacket>(ring->packets),
                                                  HSA_PACKET_TYPE_KERNEL_DISPATCH, model::type_of);
  } else if (history_ == History::kept) {
    add_memory_event(record, thread);
  }
}

void DeviceLog::add_memory_event(const log::Record& record, Thread& thread) {
  const auto range_in = [](const RecordedRegion* region, const auto& event) {
    return ByteRange{event.begin, event.end}.within({0, region->size()});
  };
  if (const auto writers = record.as<event::Writers>()) {
    add_writers(*writers, thread);
    thread.writes->found_at = record.start;
  } else if (const auto changes = record.as<event::Changes>()) {
    RecordedRegion* const region = region_at_base(changes->region);
    thread.writes = &writes_.emplace_back(
        RecordedWrites{region, change_count_++, {changes->begin, changes->end}, record.start});
    thread.writes->callbacks = callbacks_;
    if (region) region->changes.push_back(thread.writes);
  } else if (const auto write = record.as<event::Write>(); write && thread.writes) {
    thread.writes->parts.push_back(
        {write->offset, std::string(write->runs), std::string(write->bytes)});
  } else if (const auto flipped = record.as<event::Flipped>()) {
    if (thread.writes && !thread.writes->parts.empty())
      thread.writes->parts.back().flipped = flipped->bits;
  } else if (const auto claim = record.as<event::Claim>()) {
    RecordedRegion* const region = region_at_base(claim->region);
    if (RecordedWork* work = region ? find_work(claim->work) : nullptr)
      work->claims.push_back({region, range_in(region, *claim), claim->is_dense});
  } else if (const auto digest = record.as<event::Digest>()) {
    RecordedRegion* const region = region_at_base(digest->region);
    if (RecordedWork* work = region ? find_work(digest->work) : nullptr)
      work->partial_digests.push_back({region, range_in(region, *digest), digest->digest});
  } else if (const auto last = record.as<event::FinalDigest>()) {
    if (RecordedRegion* region = region_at_base(last->region)) {
      region->final_digests.push_back({region, range_in(region, *last), last->digest});
      region->was_skimmed |= last->was_skimmed;
    }
  }
}

void DeviceLog::add_call(const log::Record& record, Thread& thread) {
  const std::string_view noun = noun_of_new_memory(record);
  const std::string name = noun.empty() ? "" : names_.next_name(noun);
  if (record.by_tool()) return;
  if (!name.empty()) thread.latest_memory = name;
  thread.latest_call = record.number;
  has_signalling_handlers_ |=
      thread.lineage == "runtime" && record.info().does(api::Effect::changes_signal);
  if (ends_a_callback(record.info(), thread.lineage)) ++callbacks_;
  thread.latest_call_failed = record.returned() && !record.succeeded();
  const api::FunctionInfo& info = record.info();
  if (!record.succeeded() || record.entry->function == api::Function::count) return;
  if (info.kind == api::Kind::action) follow_code(record, thread);
  if (info.table == api::Table::core || !model::Resources::param_of(info)) return;
  resources_.follow(info, record.args.data(), [&](size_t param) {
    return record.bytes(info.params()[param].is_input() ? log::input_of(param)
                                                        : log::output_of(param));
  });
}

void DeviceLog::follow_code(const log::Record& call, Thread& thread) {
  const api::FunctionInfo& info = call.info();
  if (info.does(api::Effect::loads_code)) {
    const bool has_reader = info.find_param("code_object_reader").has_value();
    thread.loading = code_pieces_[call.arg(has_reader ? "code_object_reader" : "code_object")];
    thread.loading_agent = info.find_param("agent") ? agent_tags_[call.arg("agent")] : 0;
  } else if (const std::optional<size_t> made = info.find_param(api::Role::creates)) {
    if (const std::optional<log::Piece> piece = piece_with_code(info)) {
      code_pieces_[api::load<Word>(call.bytes(log::output_of(*made)))] = call.bytes(*piece);
    }
  }
}

void DeviceLog::add_region(const event::RegionStart& start, Thread& thread) {
  const auto added = std::make_shared<RecordedRegion>();
  if (history_ == History::kept) regions_.push_back(added);
  alive_[added.get()] = added;
  RecordedRegion& region = *added;
  const bool is_code = start.kind == RegionKind::code;
  region.identity = {start.kind, start.size, start.tag, is_code ? "" : thread.lineage,
                     start.ordinal};
  region.base = start.base;
  region.call = thread.latest_call;
  region.name = is_code ? names_.next_name(model::kCodeNoun) : thread.latest_memory;
  device_threads_.insert(thread.lineage);
  current_.add(&region);
  if (!is_code || !read_code_) return;

  region.agent_tag = thread.loading_agent;
  region.module = [read = read_code_, piece = std::exchange(thread.loading, {}),
                   module = std::shared_ptr<code::Module>()]() mutable {
    try {
      if (!piece.empty()) {
        module = std::make_shared<code::Module>(read(std::exchange(piece, {})).value_or(""));
      }
    } catch (const code::Malformed&) {
      // Its kernels stay unknown.
    }
    return module.get();
  };
}

RecordedRegion* DeviceLog::ended_by(const log::Record& record) const {
  const auto end = record.as<event::RegionEnd>();
  if (!end) return nullptr;
  if (end->kind != RegionKind::locked) return current_.find(end->base);
  RecordedRegion* latest = nullptr;
  for (RecordedRegion* lock : current_.locks()) {
    if (lock->base == end->base) latest = lock;
  }
  return latest;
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

void DeviceLog::find_pointers(RecordedWork& work) const {
  if (work.transfer) {
    work.to = pointer_to(work.transfer->to.address);
    if (!work.transfer->is_fill()) work.from = pointer_to(work.transfer->from.address);
    return;
  }
  work.resources = resources_.named_in(work.arguments);
  for (uint32_t at = 0; at + sizeof(Word) <= work.arguments.size(); at += sizeof(Word)) {
    const auto resource = work.resources.find(at);
    const RecordedPointer pointer =
        pointer_to(resource != work.resources.end()
                       ? resource->second.data
                       : api::load<Word>(std::string_view(work.arguments).substr(at)));
    if (!pointer.region()) continue;
    work.pointers[at] = pointer;
    pointer.region()->is_kernel_operand |= !code::is_hip_builtin(work.kernel);
  }
}

void DeviceLog::add_work(const event::Submission& submission, Thread& thread) {
  if (history_ == History::dropped) works_.clear();
  RecordedWork& work = works_.emplace_back();
  work.number = submission.number;
  work.call = thread.latest_call;
  work.start = change_count_;
  work.is_cpu_copy = std::exchange(thread.copies_by_cpu, false);
  if (thread.plainly_rung_left > 0) {
    --thread.plainly_rung_left;
    work.plainly_rung_queue = thread.plainly_rung_queue;
  }
  work.was_refused = thread.latest_call_failed && submission.queue == 0 && !work.is_cpu_copy;
  work.author = threads_[submission.author].lineage;
  device_threads_.insert(work.author);
  work.packet = api::load<hsa_kernel_dispatch_packet_t>(submission.packet);
  work.code = current_.find(work.packet.kernel_object);
  if (work.code) work.kernel = kernels_[work.packet.kernel_object];
  work.arguments = submission.arguments;
  if (!submission.transfer.empty()) work.transfer = api::load<code::Transfer>(submission.transfer);
  find_pointers(work);

  const auto note_use = [&](RecordedRegion* region) {
    if (!region) return;
    if (region->user.empty()) region->user = work.author;
    region->is_shared |= region->user != work.author;
  };
  for (RecordedRegion* region : {work.code, work.to.inside, work.from.inside}) note_use(region);
  for (const auto& [offset, pointer] : work.pointers) note_use(pointer.region());
  for (const auto& input : log::items_of<model::InputDigest>(submission.input_digests)) {
    work.source_has_no_addresses |= input.region == model::kSourceHasNoAddresses;
    RecordedRegion* region = region_at_base(input.region);
    if (region || input.region == 0) work.input_digests.emplace_back(region, input.digest);
    note_use(region);
  }
}

RecordedWork* DeviceLog::find_work(uint64_t number) {
  const auto found =
      std::lower_bound(works_.begin(), works_.end(), number,
                       [](const RecordedWork& work, uint64_t n) { return work.number < n; });
  return found != works_.end() && found->number == number ? &*found : nullptr;
}

void DeviceLog::add_writers(const event::Writers& writers, Thread& thread) {
  RecordedWrites& writes = writes_.emplace_back();
  thread.writes = &writes;
  const auto numbers = log::items_of<uint64_t>(writers.works);
  if (writers.region != 0) {
    writes.region = region_at_base(writers.region);
    if (!writes.region) return;
    if (numbers.empty()) {
      if (!works_.empty()) writes.last_work = works_.back().number;
      writes.region->first_contents.push_back(&writes);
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
