// Who a thread is, and on whose behalf it runs. The recorder and the replayer share these rules.
//
// The owner becomes `tool` on entering a call and is the registrant's again inside a callback; new
// threads inherit it. So the calls that tools and the runtime make on their own are told apart
// from the program's, and a log recorded under one tool replays under another.
//
// A thread's *lineage* is its parent's, plus its number among the threads that the program made
// there: "main.2.1". Unlike the order of first calls, that is the same in every run. Threads of
// the runtime and of tools are all "runtime", and are not counted.
#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>
#include <utility>

namespace hsarr::interpose {

enum class Owner : uint8_t { program, tool };

struct ThreadState {
  Owner owner;
  bool is_busy;    // in the layer's own code, and not beneath it or in a callback
  uint32_t depth;  // calls and callbacks in progress
  uint32_t children;
  // The same as the lineage, but counting only threads that start in the same code. So it stays as
  // it is when a pool of another kind is sized by the machine. 0 for the main thread.
  uint64_t origin;
  struct Children {
    uint32_t kind;
    uint32_t count;
  };
  std::array<Children, 12> children_by_kind;  // any further kinds share the last
  std::array<char, 52> lineage;  // empty until first needed, on a thread that we did not see start
};

// Needs no constructor or destructor, so it also serves calls from other threads' destructors.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local ThreadState this_thread{};

const char* lineage_of_this_thread();

void set_lineage_of_this_thread(std::string_view lineage);

// Sets ThreadState::is_busy for a while, in a way that a signal handler can trust.
class Busy {
 public:
  explicit Busy(bool is_busy = true) : outer_(this_thread.is_busy) { set(is_busy); }
  ~Busy() { set(outer_); }
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;

 private:
  static void set(bool is_busy) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    this_thread.is_busy = is_busy;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }

  bool outer_;
};

// The duration of one call or callback.
class Nested {
 public:
  explicit Nested(Owner owner) : outer_(std::exchange(this_thread.owner, owner)) {
    ++this_thread.depth;
  }
  ~Nested() {
    --this_thread.depth;
    this_thread.owner = outer_;
  }
  Nested(const Nested&) = delete;
  Nested& operator=(const Nested&) = delete;

 private:
  Owner outer_;
  Busy busy_{false};
};

// Whether the hsa_init that opens the runtime is on this thread's stack. Slow.
bool is_opening_the_runtime();

// For a preloaded library's pthread_create.
int create_thread(pthread_t* thread, const pthread_attr_t* attributes, void* (*routine)(void*),
                  void* argument);

// Whether the program has started any thread, other than those of ROCm's compiler.
bool has_started_threads();

// In a forked child, whose one thread is now its main thread.
void become_main_thread();

}  // namespace hsarr::interpose
