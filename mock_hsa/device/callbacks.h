// What the runtime's own thread has to do: signal handlers, and tasks that run once. It does one
// thing at a time, and only what the scheduler has started.
#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <unordered_map>

#include "mock_hsa/device/task.h"

namespace hsarr::mock {

class Callbacks {
 public:
  // Entered and left with the lock held. Callbacks run inside Locked::while_unlocked.
  using Action = std::function<void(Locked&)>;
  using Id = uint64_t;

  // Tasks of Kind::callback keep their order among themselves.
  Id post(Event::Kind kind, std::string description, Action task);
  // Such a task runs after the handlers that are ready now, and before any that become so later.
  Id post_in_sequence(Event::Kind kind, std::string description, Action task);
  void cancel(Id task);
  bool is_pending(Id task) const;

  void add_handler(Condition condition, hsa_amd_signal_handler function, void* data);
  void drop_handlers(hsa_signal_t signal);
  void note_change(hsa_signal_t signal);

  bool empty() const { return tasks_.empty() && handlers_.empty(); }
  // What could be started, oldest first. A handler that keeps firing on one value is *restless*,
  // and is left out, since nothing would ever settle.
  std::vector<Id> ready() const { return busy() ? std::vector<Id>() : waiting(false, SIZE_MAX); }
  // One of those, restless or not, or 0. Among many handlers it looks only at those whose signals
  // are known to have changed, and at the rest now and then, since a plain store tells nobody.
  Id any_ready();
  // Whether anything would be ready if the thread were not busy.
  bool has_more() const { return !waiting(false, 1).empty(); }
  Event describe(const Runtime& runtime, Id id) const;

  // The thread must not be busy.
  void start(Id id);
  bool busy() const { return current_id_ != 0; }
  bool entered() const { return busy() && !current_; }
  bool restless() const { return restless_; }
  // Counts the starts, so that one can be told from the next.
  uint64_t turn() const { return turn_; }

  // The thread's body, which calls `finished` after each task. False if the task closed the
  // runtime.
  bool serve(Locked& runtime, const std::function<void()>& finished);
  void stop_serving();
  void forked();

 private:
  struct Posted {
    Id id;
    Event event;
    Action task;
    std::optional<std::vector<Id>> after;  // those handlers, if it is in sequence
  };
  struct Handler {
    Id id;
    uint64_t number;
    Condition condition;
    hsa_amd_signal_handler function;
    void* data;
    hsa_signal_value_t last_value = 0;
    uint32_t repeats = 0;  // firings in a row on that value
  };
  std::vector<Id> waiting(bool with_restless, size_t at_most) const;
  std::vector<Id> waiting_in_sequence() const;
  void remove_handler(Id id);
  void fire(Locked& runtime, const Handler& handler);

  std::list<Posted> tasks_;
  std::list<Handler> handlers_;
  std::unordered_map<Id, std::list<Handler>::iterator> by_id_;
  std::unordered_multimap<api::Word, Id> by_signal_;
  std::deque<Id> likely_;
  std::chrono::steady_clock::time_point next_look_at_all_;
  Id last_id_ = 0;
  uint64_t handler_count_ = 0;

  std::condition_variable started_;
  Id current_id_ = 0;
  Action current_;
  uint64_t turn_ = 0;
  bool restless_ = false;
  bool stopping_ = false;
};

}  // namespace hsarr::mock
