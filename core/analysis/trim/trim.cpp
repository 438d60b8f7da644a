#include "core/analysis/trim/trim.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "core/analysis/trim/scrub.h"
#include "core/analysis/work/overtaken_rings.h"
#include "core/log/record.h"
#include "core/log/rewriter.h"
#include "core/model/packet.h"
#include "core/model/work.h"

namespace hsarr::analysis {
namespace {

using api::Word;
using log::Event;
using log::Record;

bool is_a_dispatch(const Record& record) {
  const auto work = record.as<log::event::Submission>();
  return work && work->transfer.empty();
}

// Where a log is to end: at the ring of the first dispatch that is too many.
struct Cut {
  uint64_t call = UINT64_MAX;
  size_t works_before = 0;     // that the same ring released
  uint64_t time = UINT64_MAX;  // from which on a packet that is cut off may have run

  auto operator<=>(const Cut&) const = default;
};

// Dispatches count in the order of their rings, though threads may log them in another.
Cut find_cut(const std::string& path, uint64_t dispatches) {
  constexpr size_t kMostReordered = 1 << 16;
  log::Reader reader(path);
  std::map<uint32_t, Cut> rings;  // each thread's latest
  std::deque<Cut> latest;
  uint64_t earlier = 0;
  uint64_t rings_end = 0;
  OvertakenRings overtaken;
  std::map<uint64_t, uint64_t> stores;  // the times of overtaken rings, by call
  while (const Record* record = reader.next()) {
    const bool has_enough = earlier + latest.size() > dispatches;
    if (has_enough && record->start > rings_end && !overtaken.may_reach(rings_end)) break;
    if (const auto time = overtaken.note(*record)) stores[record->number] = *time;
    if (!record->packets().empty() && !record->by_tool()) {
      rings[record->thread] = {record->number, 0, record->start};
      if (!has_enough) rings_end = std::max(rings_end, record->end);
    } else if (record->entry->event == Event::work) {
      if (is_a_dispatch(*record)) latest.push_back(rings[record->thread]);
      ++rings[record->thread].works_before;
    }
    if (latest.size() > kMostReordered && !has_enough) {
      latest.pop_front();
      ++earlier;
    }
  }
  std::sort(latest.begin(), latest.end());
  Cut cut = dispatches - earlier < latest.size() ? latest[dispatches - earlier] : Cut();
  for (const auto& [call, time] : stores) {
    if (call >= cut.call) cut.time = std::min(cut.time, time);
  }
  return cut;
}

template <class Write>
auto writing(const Write& write) {
  try {
    return write();
  } catch (const log::Error& error) {
    throw WriteError(error.what());
  }
}

class Trimmer {
 public:
  Trimmer(Input& input, const TrimRules& rules, const std::string& path);

  Trimmed run();

 private:
  struct OpenCall {
    uint64_t end = 0;
    size_t works_left = 0;
  };

  void take_late(const Record& record);
  void copy(Record record, std::vector<log::ChangedPiece> changes = {});
  void write(Record record, std::vector<log::ChangedPiece> changes = {});
  void copy_code(const Record& record, std::vector<log::ChangedPiece>& changes);
  void copy_blob(log::Hash hash);
  void copy_stored(std::string_view inline_or_hash);
  void copy_start_of_ring(Record ring);
  void copy_late_times(Record event);
  void note_gap(const Record& at, const char* reason);

  Input& input_;
  const TrimRules& rules_;
  Cut cut_;
  std::optional<Scrubber> scrubber_;
  std::optional<log::Rewriter> out_;
  std::set<log::Hash> copied_blobs_;
  std::map<uint32_t, OpenCall> open_calls_;  // by thread
  uint64_t busy_until_ = 0;
  uint64_t latest_work_ = 0;
  uint64_t latest_start_ = 0;
  uint64_t untimed_ = 0;
  bool has_noted_missing_data_ = false;
  Trimmed result_;
};

Trimmer::Trimmer(Input& input, const TrimRules& rules, const std::string& path)
    : input_(input), rules_(rules) {
  if (rules.dispatches != UINT64_MAX) cut_ = find_cut(input.path(), rules.dispatches);
  result_.is_cut = cut_.call != UINT64_MAX;
  log::Header header = input.header();
  header.exited &= !result_.is_cut;
  if (rules.scrubs) scrubber_.emplace().scrub(header);
  writing([&] { out_.emplace(path, header); });
}

Trimmed Trimmer::run() {
  input_.include_calls_beneath_tools();
  while (const Record* record = input_.next()) {
    if (record->is_beneath_tools()) {
      if (record->number < cut_.call) write(*record);
    } else if (record->number < cut_.call) {
      copy(*record);
    } else if (record->start > busy_until_ && untimed_ == 0 && record->number > cut_.call) {
      break;
    } else {
      take_late(*record);
    }
  }
  // The copy is sound as a file, so it has to say itself that its source was not.
  if (!input_.reader().problems().empty()) {
    note_gap({.lineage = "main",
              .flags = log::RawRecord::kEntered | log::RawRecord::kReturned,
              .start = latest_start_,
              .end = latest_start_},
             "it is a copy of a log that was truncated or damaged");
  }
  writing([&] { out_->finish(); });
  return result_;
}

// Past the cut, only the events of calls that were kept are still wanted.
void Trimmer::take_late(const Record& record) {
  OpenCall& open = open_calls_[record.thread];
  if (record.entry->kind != log::EntryKind::event) {
    open = {};
    if (record.is_call() && record.number == cut_.call) copy_start_of_ring(record);
  } else if (record.entry->event == Event::work_time) {
    copy_late_times(record);
  } else if (record.entry->event == Event::kernel) {
    // A kernel is named once, by whichever thread logs its work first.
    if (record.start <= busy_until_) copy(record);
  } else if (record.start <= open.end && open.works_left != 0) {
    open.works_left -= record.entry->event == Event::work;
    copy(record);
  }
}

void Trimmer::copy_start_of_ring(Record ring) {
  std::vector<model::RungPacket> packets;
  size_t works = 0;
  for (const model::RungPacket& packet : ring.packets()) {
    works += model::type_of(packet) == HSA_PACKET_TYPE_KERNEL_DISPATCH;
    if (works > cut_.works_before) break;
    packets.push_back(packet);
  }
  if (packets.empty() || ring.args.size() != 2) return;
  const Word args[] = {ring.subject(), packets.back().index};
  ring.args = args;
  copy(ring, {{log::Piece::packets, std::string(log::bytes_of_all(packets))}});
  open_calls_[ring.thread].works_left = cut_.works_before;
}

// So that the last work that is kept has its duration.
void Trimmer::copy_late_times(Record event) {
  auto numbers = log::items_of<uint64_t>(event.as<log::event::WorkTime>()->works);
  std::erase_if(numbers, [&](uint64_t number) { return number > latest_work_; });
  if (numbers.empty()) return;
  event.start = event.end = latest_start_;
  untimed_ -= numbers.size();
  const log::Piece works = log::input_of(api::position_of(event.info(), "works"));
  writing([&] { return out_->add(event, {{{works, std::string(log::bytes_of_all(numbers))}}}); });
}

void Trimmer::copy(Record record, std::vector<log::ChangedPiece> changes) {
  const Event event = record.entry->event;
  if (!rules_.keeps_data && (event == Event::write_set || event == Event::changes ||
                             event == Event::write || event == Event::flipped)) {
    if (!std::exchange(has_noted_missing_data_, true))
      note_gap(record, "it was trimmed with --no-data, and lacks what devices wrote");
    return;
  }
  // It may have run for a packet that is past the cut.
  if (record.entry->function == api::Function::signal_handler && record.start > cut_.time) return;
  if (record.is_call()) {
    result_.calls += record.repeat;
    // What it waited for may be past the cut.
    if (record.end > cut_.time &&
        record.info().does(api::Effect::polls_signal, api::Effect::waits)) {
      record.flags &= ~log::RawRecord::kReturned;
      record.end = record.start;
    }
    open_calls_[record.thread] = {record.end, SIZE_MAX};
    busy_until_ = std::max(busy_until_, record.end);
  } else if (const auto work = record.as<log::event::Submission>()) {
    result_.dispatches += is_a_dispatch(record);
    latest_work_ = work->number;
    ++untimed_;
  } else if (const auto time = record.as<log::event::WorkTime>()) {
    untimed_ -= time->works.size() / sizeof(uint64_t);
  } else if (const auto written = record.as<log::event::Write>()) {
    copy_stored(written->runs);
    copy_stored(written->bytes);
  } else if (const auto flipped = record.as<log::event::Flipped>()) {
    copy_stored(flipped->bits);
  }
  write(record, std::move(changes));
}

void Trimmer::write(Record record, std::vector<log::ChangedPiece> changes) {
  latest_start_ = record.start;
  copy_code(record, changes);
  std::array<Word, api::kMaxParams> args{};
  if (scrubber_) {
    std::ranges::copy(record.args, args.begin());
    record.args = std::span(args).first(record.args.size());
    scrubber_->scrub(record, args, changes);
  }
  result_.unknown_records += !writing([&] { return out_->add(record, changes); });
}

void Trimmer::copy_blob(log::Hash hash) {
  if (!copied_blobs_.insert(hash).second) return;
  if (const auto bytes = input_.blob(hash)) writing([&] { out_->add_blob(*bytes); });
}

void Trimmer::copy_stored(std::string_view inline_or_hash) {
  if (inline_or_hash.starts_with(log::kInBlob))
    copy_blob(api::load<log::Hash>(inline_or_hash.substr(1)));
}

void Trimmer::copy_code(const Record& record, std::vector<log::ChangedPiece>& changes) {
  const std::optional<log::Piece> piece = piece_with_code(record.info());
  const std::string_view listed = piece ? record.bytes(*piece) : "";
  if (listed.empty()) return;
  if (!scrubber_) {
    for (const log::Hash hash : blobs_of_code(listed)) copy_blob(hash);
    return;
  }
  std::string code = input_.code(listed).value_or("");
  result_.has_changed_code |= scrubber_->scrub_code(code);
  std::string relisted(listed.substr(0, sizeof(uint64_t)));
  for (size_t at = 0; at < code.size(); at += log::kBlobBytes) {
    const std::string_view part = std::string_view(code).substr(at, log::kBlobBytes);
    relisted += api::bytes_of(writing([&] { return out_->add_blob(part); }));
  }
  changes.push_back({*piece, std::move(relisted)});
}

void Trimmer::note_gap(const Record& at, const char* reason) {
  const log::Entry entry{log::EntryKind::event, log::info(Event::gap), api::Function::count,
                         Event::gap};
  const log::Piece piece = log::input_of(api::position_of(entry.info, "reason"));
  const Word words[] = {0, static_cast<Word>(piece)};
  Record gap = at;
  gap.entry = &entry;
  gap.args = std::span(words).first(1);
  gap.pieces = std::span(words).last(1);
  copy(gap, {{piece, reason}});
}

}  // namespace

Trimmed trim_log(Input& input, const TrimRules& rules, const std::string& path) {
  return Trimmer(input, rules, path).run();
}

}  // namespace hsarr::analysis
