// The simulator's state, and the one lock that guards all of it.
//
// Only signal values and queue indices are used without the lock. It is not recursive, and is never
// held while the program's or a tool's code runs: gather what a callback needs, unlock, then call.
// Another thread may destroy any object meanwhile, so keep handles across that gap, not references.
//
// A POSIX signal handler may call HSA while its thread has the lock. A question about the machine
// then goes without the lock, and signals' values change without telling anyone, since all that
// waits also looks again.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "core/base/own_mutex.h"
#include "core/chooser/chooser.h"
#include "mock_hsa/runtime/address_space.h"
#include "mock_hsa/runtime/misuse.h"
#include "mock_hsa/runtime/objects.h"
#include "mock_hsa/runtime/release.h"
#include "mock_hsa/runtime/settings.h"

namespace hsarr::mock {

class Locked;

// A subsystem's state in one runtime. `runtime->part<Memory>()` makes it on first use, from
// `Runtime&` if it has such a constructor. It is deleted when the runtime closes, after all
// objects.
class Part {
 public:
  Part() = default;
  Part(const Part&) = delete;
  Part& operator=(const Part&) = delete;
  virtual ~Part() = default;

  // In the last hsa_shut_down, before the tools unload and after. The second may unlock for a
  // while.
  virtual void closing() {}
  virtual void stop(Locked& /*runtime*/) {}
  // In the child of a fork, where no other thread has survived.
  virtual void forked() {}
};

class Runtime {
 public:
  Runtime();

  Objects objects;
  AddressSpace address_space;
  std::vector<Misuse> misuse;
  std::vector<std::string> leaks_at_close;
  // Null unless threads take turns while it is open.
  chooser::Chooser* chooser = nullptr;
  bool has_tools = false;
  // Something that needs to unlock, asked for by code that may not. Locked does it on leaving.
  void (*deferred)(Locked&) = nullptr;

  template <class T>
  T& part() {
    if (T* existing = find_part<T>()) return *existing;
    std::unique_ptr<T> made;
    if constexpr (std::is_constructible_v<T, Runtime&>) {
      made = std::make_unique<T>(*this);
    } else {
      made = std::make_unique<T>();
    }
    return static_cast<T&>(*parts_.emplace_back(&kPartKey<T>, std::move(made)).second);
  }

  // Null if nothing has needed it yet.
  template <class T>
  T* find_part() const {
    for (const auto& [key, state] : parts_) {
      if (key == &kPartKey<T>) return static_cast<T*>(state.get());
    }
    return nullptr;
  }

  // Until a test changes one, each opening hsa_init reads the environment again.
  const Settings& settings();
  Settings& change_settings();
  void forget_settings();

  bool is_open() const { return phase_ != Phase::closed; }
  bool is_closing() const { return phase_ == Phase::closing; }
  // Differs after a close, so that a thread which was unlocked can tell.
  uint64_t generation() const { return generation_; }

  void open();
  void begin_closing();
  void close(Locked& self);
  bool has_lock_at(uint64_t address) const {
    return address - api::to_word(&mutex_) < sizeof mutex_;
  }

 private:
  friend class Locked;
  enum class Phase : uint8_t { closed, open, closing };
  template <class T>
  static constexpr char kPartKey = 0;

  OwnMutex mutex_;
  Phase phase_ = Phase::closed;
  uint64_t generation_ = 0;
  std::vector<std::pair<const char*, std::unique_ptr<Part>>> parts_;
  std::optional<Settings> settings_;
  bool settings_changed_ = false;
};

struct OpenOrNot {};
constexpr OpenOrNot kOpenOrNot;

// Holds the lock, and is the only way to the runtime. A function that takes `Runtime&` expects the
// lock to be held and keeps it; one that takes `Locked&` may let go of it for a while.
class Locked : public std::unique_lock<std::mutex> {
 public:
  // Refuses the call with NOT_INITIALIZED unless the runtime is open.
  Locked();
  explicit Locked(OpenOrNot);
  ~Locked() {
    do_deferred();
    if (owns_lock()) unlock();
  }

  // Whether this thread has the lock, or is about to. Only a signal handler can find that it has.
  static bool is_in_use_here() { return in_use_here; }

  void lock();
  void unlock() {
    unique_lock::unlock();
    std::atomic_signal_fence(std::memory_order_seq_cst);
    in_use_here = was_in_use_;
  }

  void do_deferred() {
    if (owns_lock() && runtime_.deferred && !was_in_use_)
      std::exchange(runtime_.deferred, nullptr)(*this);
  }

  // Runs somebody else's code. False if the runtime closed meanwhile, taking every part with it.
  template <class Code>
  bool while_unlocked(Code code) {
    const uint64_t generation = runtime_.generation();
    unlock();
    code();
    lock();
    return generation == runtime_.generation();
  }

  // As the condition's wait(), but threads that take turns go on doing so. `is_over` changes
  // nothing.
  void await(std::condition_variable& condition, const std::function<bool()>& is_over,
             const char* what, chooser::Manner manner = chooser::Manner::plain);
  // One wait for the turn. The wait's questions are asked with the lock held. False at once if this
  // thread takes no turns.
  bool wait_for_turn(chooser::Wait wait);

  Runtime& operator*() const { return runtime_; }
  Runtime* operator->() const { return &runtime_; }

 private:
  explicit Locked(Runtime& runtime)
      : unique_lock(runtime.mutex_, std::defer_lock), runtime_(runtime) {
    lock();
  }

  void lock_in_signal_handler();

  [[gnu::tls_model("initial-exec")]] static constinit thread_local bool in_use_here;

  Runtime& runtime_;
  bool was_in_use_ = false;
};

// For the chooser, which must run none of the program's code: this leaves undone what is deferred.
template <class Use>
auto with_runtime_for_chooser(Use use) {
  struct Bare : Locked {
    using Locked::Locked;
    ~Bare() { unlock(); }
  } const runtime(kOpenOrNot);
  return use(*runtime);
}

// For a function that needs nothing else of the runtime.
inline void require_open() { const Locked runtime; }

// Unlocks, and calls back with each handle until one call returns something other than success.
template <class Handle, class Callback>
hsa_status_t iterate(Locked& runtime, const std::vector<Handle>& handles, Callback callback) {
  const std::vector<Handle> copy = handles;  // NOLINT(performance-unnecessary-copy-initialization)
  runtime.unlock();
  for (const Handle& handle : copy) {
    if (const hsa_status_t status = callback(handle); status != HSA_STATUS_SUCCESS) return status;
  }
  return HSA_STATUS_SUCCESS;
}

}  // namespace hsarr::mock
