// One run, in a process of its own.
//
// A tool that meets an order or a failure that its author did not foresee tends to crash or hang,
// and may not be able to start twice. A forked child for each run makes all that harmless. It waits
// for its plan, so it can be forked, and get ready, while the run before it goes on. And it says
// when it has passed, so the next can begin while the system takes its memory back.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>

#include "core/schedule/run_file.h"

namespace hsarr::schedule {

enum class Verdict : uint8_t { passed, failed, skipped };

struct Outcome {
  Verdict verdict = Verdict::passed;
  std::string output;  // what it printed, and how it died if it did
  Trace trace;         // as far as it got
  bool has_hung = false;

  bool failed() const { return verdict == Verdict::failed; }
};

using Run = std::function<Verdict(RunFile& file)>;

class Child {
 public:
  // The child calls `prepare` at once, and `run` after start(). Throws std::system_error.
  Child(const Run& run, std::chrono::seconds limit, const std::function<void()>& prepare = {});
  // Kills it if it still runs, with its process group if it has made one.
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  void start(const Plan& plan);
  // Waits until it holds no file and does no more. False if it may not have passed.
  bool await_pass();
  Outcome finish();

  // In a child that does many runs, gives the next the whole time limit.
  static void restart_limit();

 private:
  [[noreturn]] void live(const Run& run, const std::function<void()>& prepare, int alive);
  int collect();

  RunFile file_{Plan{}};
  int go_;
  int alive_ = -1;  // a pipe that it closes last
  int output_;      // unlike a pipe it never fills, so the parent has nothing to do meanwhile
  std::chrono::seconds limit_;
  std::chrono::steady_clock::time_point start_;
  pid_t process_ = 0;
};

}  // namespace hsarr::schedule
