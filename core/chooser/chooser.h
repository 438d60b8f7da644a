// One chooser over the runnable threads and the device's events.
//
// Only one thread has the turn. It keeps it until it comes to a *switch point*: an HSA call, or one
// of the C library's waits, which this library hides (hooks_*.cpp). There it says what it waits
// for, as a question that any thread can ask, so "runnable" is computed and never guessed from how
// long something took. It then lists the options, lets the schedule choose, carries out device
// events itself, and hands the turn to the thread that was chosen. Time is a number that moves at
// switch points, and jumps when everybody waits for it.
//
// A thread that reaches no switch point is left to the watcher (watcher.cpp).
//
// The code is linked into libhsarr-chooser.so, which the command preloads, and into the kit, which
// its tests link. Others find it by name, and see only this header.
#pragma once

#include <dlfcn.h>
#include <pthread.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace hsarr::schedule {
class RunFile;
}

namespace hsarr::chooser {

using Nanoseconds = std::chrono::nanoseconds;

// Asked while no thread of the program runs. It calls no code of the program's.
class Device {
 public:
  struct View {
    std::vector<std::string> events;      // those that are ready
    std::optional<Nanoseconds> next_due;  // when more will be, from now
  };
  enum class Aftermath : uint8_t { none, kernel_goes_on, callback_starts };

  virtual void look(View& view) = 0;
  // One of the latest view's.
  virtual Aftermath carry_out(size_t event) = 0;
  // Every thread has only waited for so long. True if that makes a difference.
  virtual bool notice_idleness(Nanoseconds length) = 0;
  // A line for each piece of work that cannot go on.
  virtual std::vector<std::string> stuck_work() = 0;
  // Whether another process could change a signal.
  virtual bool is_shared() = 0;

 protected:
  ~Device() = default;
};

enum class Manner : uint8_t {
  plain,
  poll,     // it looks at something; many in a row are a loop that waits
  yield,    // it waits for others in a loop, and says so
  spin,     // the same, in a loop that has no switch point
  at_rest,  // the runtime's thread has nothing to do
};

// What a thread does at a switch point. With neither of the first two, it may go on at once.
struct Wait {
  std::string_view what;  // the function
  std::function<bool()> is_over;
  std::optional<Nanoseconds> timeout;
  std::function<std::string()> describe;  // "signal#1 == 0 (it is 1)"
  Manner manner = Manner::plain;
  std::string_view side;  // of the call, if it has several: "returning"
  bool is_cancellable = false;
  const void* lock = nullptr;
  std::optional<pthread_t> joined;
};

constexpr const char* kSawThread = "a thread was started";
constexpr const char* kSawHandler = "the runtime's thread came to a switch point";

class Chooser {
 public:
  // Null if the process has none.
  static Chooser* find() {
    static Chooser* const kFound = [] {
      void* const entry = dlsym(RTLD_DEFAULT, "hsarr_chooser");
      if (!entry) dlerror();  // the program must not find our failure there
      return entry ? reinterpret_cast<Chooser* (*)()>(entry)() : nullptr;
    }();
    return kFound;
  }

  virtual bool can_order_threads() const = 0;
  // From here to end(), this thread and those that it starts take turns, by the file's plan.
  virtual void begin(schedule::RunFile& file) = 0;
  virtual void end() = 0;
  // At hsa_init. Begins if the command has asked for that, and says whether threads take turns.
  virtual bool attach(Device& device) = 0;
  virtual bool is_on() const = 0;
  // Whether this is a search or its repetition, and not only --seed.
  virtual bool follows_a_plan() const = 0;

  // Whether this thread is at a place where it can wait for its turn.
  virtual bool takes_turns() = 0;
  // A switch point, if it is. False unless `is_over` holds.
  virtual bool wait(const Wait& wait) = 0;
  // Since begin().
  virtual Nanoseconds now() const = 0;
  virtual void pass_time(Nanoseconds length) = 0;

  // The next thread that this one starts is the simulator's.
  virtual void starting_runtimes_thread() = 0;
  // While threads take no turns, the file is told once of each thing that an order of device events
  // does not decide, by a note. Null ends that.
  virtual void note_sightings_in(schedule::RunFile* file) = 0;

 protected:
  ~Chooser() = default;
};

}  // namespace hsarr::chooser
