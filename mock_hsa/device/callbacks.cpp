#include "mock_hsa/device/callbacks.h"

#include <fmt/format.h>

#include <algorithm>

#include "mock_hsa/device/signal.h"

namespace hsarr::mock {
namespace {

constexpr uint32_t kRestlessAfter = 1000;

template <class List>
auto find_id(List& list, Callbacks::Id id) {
  return std::find_if(list.begin(), list.end(), [&](const auto& item) { return item.id == id; });
}

}  // namespace

Callbacks::Id Callbacks::post(Event::Kind kind, std::string description, Action task) {
  tasks_.push_back({++last_id_, {kind, std::move(description)}, std::move(task)});
  return last_id_;
}

void Callbacks::cancel(Id task) {
  tasks_.remove_if([&](const Posted& posted) { return posted.id == task; });
}

bool Callbacks::is_pending(Id task) const {
  return task != 0 && (current_id_ == task || find_id(tasks_, task) != tasks_.end());
}

void Callbacks::add_handler(Condition condition, hsa_amd_signal_handler function, void* data) {
  handlers_.push_back({++last_id_, ++handler_count_, condition, function, data});
}

void Callbacks::drop_handlers(hsa_signal_t signal) {
  handlers_.remove_if(
      [&](const Handler& handler) { return handler.condition.signal.handle == signal.handle; });
}

std::vector<Callbacks::Id> Callbacks::waiting(bool with_restless, size_t at_most) const {
  std::vector<Id> ids;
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
  const Handler& handler = *find_id(handlers_, id);
  return {Event::Kind::handler,
          fmt::format("handler#{} of {}", handler.number,
                      runtime.objects.get<Signal>(handler.condition.signal).name())};
}

void Callbacks::start(Id id) {
  if (const auto posted = find_id(tasks_, id); posted != tasks_.end()) {
    current_ = std::move(posted->task);
    tasks_.erase(posted);
  } else {
    const auto handler = find_id(handlers_, id);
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
  const auto stored = find_id(handlers_, handler.id);
  if (stored == handlers_.end()) return;
  if (keep) {
    handlers_.splice(handlers_.end(), handlers_, stored);  // the others go first
  } else {
    handlers_.erase(stored);
  }
}

bool Callbacks::serve(Locked& runtime, const std::function<void()>& finished) {
  const uint64_t generation = runtime->generation();
  while (true) {
    started_.wait(runtime, [&] { return busy() || stopping_; });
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
