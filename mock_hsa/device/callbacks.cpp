#include "mock_hsa/device/callbacks.h"

#include <fmt/format.h>

#include <algorithm>

#include "mock_hsa/device/signal.h"

namespace hsarr::mock {
namespace {

constexpr uint32_t kRestlessAfter = 1000;
constexpr size_t kFewHandlers = 64;
// Looking at all of them then takes a few hundredths of the time.
constexpr std::chrono::nanoseconds kPauseForEachHandler{2000};

template <class List>
auto find_id(List& list, Callbacks::Id id) {
  return std::find_if(list.begin(), list.end(), [&](const auto& item) { return item.id == id; });
}

}  // namespace

Callbacks::Id Callbacks::post(Event::Kind kind, std::string description, Action task) {
  tasks_.push_back({++last_id_, {kind, std::move(description)}, std::move(task)});
  return last_id_;
}

Callbacks::Id Callbacks::post_in_sequence(Event::Kind kind, std::string description, Action task) {
  post(kind, std::move(description), std::move(task));
  std::vector<Id>& after = tasks_.back().after.emplace();
  for (const Handler& handler : handlers_) {
    if (handler.condition.holds_for(SignalCell::at(handler.condition.signal)->watch()))
      after.push_back(handler.id);
  }
  return last_id_;
}

// Empty unless a task is in sequence.
std::vector<Callbacks::Id> Callbacks::waiting_in_sequence() const {
  const auto first =
      std::ranges::find_if(tasks_, [](const Posted& posted) { return posted.after.has_value(); });
  if (first == tasks_.end()) return {};
  std::vector<Id> ids;
  for (const Id id : *first->after) {
    const auto found = by_id_.find(id);
    if (found == by_id_.end()) continue;
    const Condition& condition = found->second->condition;
    if (condition.holds_for(SignalCell::at(condition.signal)->watch())) ids.push_back(id);
  }
  return ids.empty() ? std::vector{first->id} : ids;
}

void Callbacks::cancel(Id task) {
  tasks_.remove_if([&](const Posted& posted) { return posted.id == task; });
}

bool Callbacks::is_pending(Id task) const {
  return task != 0 && (current_id_ == task || find_id(tasks_, task) != tasks_.end());
}

void Callbacks::add_handler(Condition condition, hsa_amd_signal_handler function, void* data) {
  handlers_.push_back({++last_id_, ++handler_count_, condition, function, data});
  by_id_[last_id_] = std::prev(handlers_.end());
  by_signal_.emplace(condition.signal.handle, last_id_);
  if (handlers_.size() > kFewHandlers) likely_.push_back(last_id_);
}

void Callbacks::remove_handler(Id id) {
  const auto handler = by_id_.extract(id).mapped();
  const auto [first, end] = by_signal_.equal_range(handler->condition.signal.handle);
  by_signal_.erase(std::find_if(first, end, [&](const auto& entry) { return entry.second == id; }));
  handlers_.erase(handler);
}

void Callbacks::drop_handlers(hsa_signal_t signal) {
  while (by_signal_.contains(signal.handle)) remove_handler(by_signal_.find(signal.handle)->second);
}

void Callbacks::note_change(hsa_signal_t signal) {
  if (handlers_.size() <= kFewHandlers) return;
  const auto [first, end] = by_signal_.equal_range(signal.handle);
  const size_t before = likely_.size();
  for (auto entry = first; entry != end; ++entry) likely_.push_back(entry->second);
  std::sort(likely_.begin() + static_cast<ptrdiff_t>(before), likely_.end());
}

Callbacks::Id Callbacks::any_ready() {
  if (busy()) return 0;
  if (handlers_.size() <= kFewHandlers || !tasks_.empty()) {
    if (handlers_.size() <= kFewHandlers) likely_.clear();
    const std::vector<Id> ids = waiting(true, 1);
    return ids.empty() ? 0 : ids.front();
  }
  if (const auto now = std::chrono::steady_clock::now(); now >= next_look_at_all_) {
    next_look_at_all_ = now + kPauseForEachHandler * handlers_.size();
    const std::vector<Id> ids = waiting(true, SIZE_MAX);
    likely_.assign(ids.begin(), ids.end());
  }
  while (!likely_.empty()) {
    const auto found = by_id_.find(likely_.front());
    likely_.pop_front();
    if (found == by_id_.end()) continue;
    const Condition& condition = found->second->condition;
    if (condition.holds_for(SignalCell::at(condition.signal)->watch())) return found->first;
  }
  return 0;
}

std::vector<Callbacks::Id> Callbacks::waiting(bool with_restless, size_t at_most) const {
  std::vector<Id> ids = waiting_in_sequence();
  if (!ids.empty()) return ids;
  bool has_ordered_task = false;
  for (const Posted& posted : tasks_) {
    if (posted.event.kind == Event::Kind::callback && std::exchange(has_ordered_task, true)) {
      continue;
    }
    ids.push_back(posted.id);
    if (ids.size() == at_most) return ids;
  }
  for (const Handler& handler : handlers_) {
    const hsa_signal_value_t value = SignalCell::at(handler.condition.signal)->watch();
    const bool restless = handler.repeats >= kRestlessAfter && value == handler.last_value;
    if (!handler.condition.holds_for(value) || (restless && !with_restless)) continue;
    ids.push_back(handler.id);
    if (ids.size() == at_most) break;
  }
  return ids;
}

Event Callbacks::describe(const Runtime& runtime, Id id) const {
  if (const auto posted = find_id(tasks_, id); posted != tasks_.end()) return posted->event;
  const Handler& handler = *by_id_.at(id);
  return {Event::Kind::handler,
          fmt::format("handler#{} of {}", handler.number,
                      runtime.objects.get<Signal>(handler.condition.signal).name())};
}

void Callbacks::start(Id id) {
  if (const auto posted = find_id(tasks_, id); posted != tasks_.end()) {
    current_ = std::move(posted->task);
    tasks_.erase(posted);
  } else {
    for (Posted& later : tasks_) {
      if (later.after) std::erase(*later.after, id);
    }
    const auto handler = by_id_.at(id);
    const hsa_signal_value_t value = SignalCell::at(handler->condition.signal)->watch();
    // A store takes no lock, so the value may have moved on since ready().
    if (!handler->condition.holds_for(value)) return;
    handler->repeats =
        value == handler->last_value ? std::min(handler->repeats, kRestlessAfter) + 1 : 1;
    handler->last_value = value;
    restless_ = handler->repeats > kRestlessAfter;
    current_ = [this, copy = *handler](Locked& runtime) { fire(runtime, copy); };
  }
  current_id_ = id;
  ++turn_;
  started_.notify_one();
}

void Callbacks::fire(Locked& runtime, const Handler& handler) {
  bool keep = false;
  if (!runtime.while_unlocked([&] { keep = handler.function(handler.last_value, handler.data); })) {
    return;
  }
  const auto stored = by_id_.find(handler.id);
  if (stored == by_id_.end()) return;
  if (!keep) return remove_handler(handler.id);
  handlers_.splice(handlers_.end(), handlers_, stored->second);  // the others go first
  if (handlers_.size() > kFewHandlers) likely_.push_back(handler.id);
}

bool Callbacks::serve(Locked& runtime, const std::function<void()>& finished) {
  const uint64_t generation = runtime->generation();
  while (true) {
    runtime.await(
        started_, [&] { return busy() || stopping_; }, "its next callback",
        chooser::Manner::at_rest);
    if (!busy()) return true;
    std::exchange(current_, {})(runtime);
    if (runtime->generation() != generation) return false;
    current_id_ = 0;
    restless_ = false;
    finished();
  }
}

void Callbacks::stop_serving() {
  stopping_ = true;
  started_.notify_one();
}

void Callbacks::forked() {
  std::construct_at(&started_);
  if (entered()) current_id_ = 0;  // it is running in the parent
}

}  // namespace hsarr::mock
