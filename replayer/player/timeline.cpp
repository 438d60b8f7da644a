#include "replayer/player/timeline.h"

namespace hsarr::replayer {
namespace {

bool has_an_end(const log::Record& record) {
  return record.entry->kind != log::EntryKind::event && (record.returned() || record.threw());
}

}  // namespace

KeptRecord::KeptRecord(const log::Record& record)
    : log::Record(record),
      words_(record.args.begin(), record.args.end()),
      lineage_(record.lineage) {
  words_.insert(words_.end(), record.pieces.begin(), record.pieces.end());
  args = std::span(words_).first(record.args.size());
  pieces = std::span(words_).subspan(record.args.size());
  lineage = lineage_;
}

void TimelinePlan::note(const log::Record& record) {
  ++records_left_[record.thread];
  const uint64_t place = count_++;
  const std::optional<uint64_t> time = overtaken_.note(record);
  auto ring = open_rings_.find(record.thread);
  if (ring != open_rings_.end()) {
    const bool is_inside = record.entry->kind == log::EntryKind::event
                               ? record.start <= ring->second.end
                               : record.depth > ring->second.depth;
    if (!is_inside) open_rings_.erase(std::exchange(ring, open_rings_.end()));
  }
  if (ring == open_rings_.end()) {
    if (!time || !has_an_end(record)) return;
    ring = open_rings_.insert({record.thread, {*time, record.end, record.depth}}).first;
  }
  const auto moved = std::make_shared<KeptRecord>(record);
  moved->start = moved->end = ring->second.to;
  moved_.emplace(moved->start, moved);
  places_of_moved_.insert(place);
}

Timeline::Timeline(const std::string& log_path,
                   std::function<void(const log::Record&)> start_thread)
    : reader_(log_path), start_thread_(std::move(start_thread)) {}

void Timeline::begin(TimelinePlan plan) {
  plan_ = std::move(plan);
  pass();
}

std::shared_ptr<const KeptRecord> Timeline::read() {
  while (!unmoved_) {
    const log::Record* record = reader_.next();
    if (!record) break;
    if (!record->by_tool() && !plan_.places_of_moved_.contains(records_read_++))
      unmoved_ = std::make_shared<KeptRecord>(*record);
  }
  auto& moved = plan_.moved_;
  if (moved.empty() || (unmoved_ && unmoved_->start <= moved.begin()->first))
    return std::exchange(unmoved_, nullptr);
  return moved.extract(moved.begin()).mapped();
}

void Timeline::advance() {
  if (!ahead_) ahead_ = read();
  // A record that begins as an enclosing one ends is still inside it.
  const auto ends_first = [&](const KeptRecord& open) {
    return open.end < ahead_->start ||
           (open.end == ahead_->start &&
            (open.thread != ahead_->thread ||
             (ahead_->entry->kind != log::EntryKind::event && open.depth >= ahead_->depth)));
  };
  if (!ends_.empty() && (!ahead_ || ends_first(*ends_.begin()->second))) {
    next_ = {ends_.extract(ends_.begin()).mapped(), true};
    return;
  }
  next_ = {std::move(ahead_)};
  const KeptRecord* record = next_.record.get();
  if (record && has_an_end(*record)) {
    ends_.insert({{record->end, -record->depth}, next_.record});
  }
}

void Timeline::pass() {
  const std::lock_guard guard(mutex_);
  if (next_.record && (next_.is_end || !has_an_end(*next_.record))) {
    --plan_.records_left_[next_.record->thread];
  }
  passed_at_ = std::chrono::steady_clock::now();
  advance();
  if (!next_.record) {
    for (auto& [thread, turn] : turns_) turn.notify_all();
    over_.notify_all();
  } else if (const auto [turn, is_new] = turns_.try_emplace(next_.record->thread); is_new) {
    start_thread_(*next_.record);
  } else {
    turn->second.notify_all();
  }
}

TimelineStep Timeline::wait(uint32_t thread) {
  std::unique_lock guard(mutex_);
  if (plan_.records_left_[thread] == 0) return {};
  turns_[thread].wait(guard, [&] { return !next_.record || next_.record->thread == thread; });
  return next_;
}

std::shared_ptr<const KeptRecord> Timeline::wait_until_over(std::chrono::nanoseconds patience) {
  std::unique_lock guard(mutex_);
  for (auto since = std::chrono::steady_clock::now();; since = passed_at_) {
    if (over_.wait_until(guard, since + patience, [&] { return !next_.record; })) return nullptr;
    if (passed_at_ <= since) return next_.record;
  }
}

}  // namespace hsarr::replayer
