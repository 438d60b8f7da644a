// What a search and one of its runs tell each other: the plan to follow, and what happened.
//
// It is shared memory, so a run that crashes or is killed has left all its steps there. Writing to
// it allocates nothing. It never outlives the search, so its layout is no stored format.
#pragma once

#include <set>
#include <span>
#include <vector>

#include "core/inspect/stack.h"
#include "core/schedule/schedule.h"

namespace hsarr::schedule {

// Its path, for a program that the command starts.
constexpr const char* kRunFileVariable = "HSARR_RUN_FILE";

// What a run notes of where its threads stand, which takes time and room.
enum class Detail : uint8_t {
  none,
  sites,        // a number that is the same for the same stack
  whereabouts,  // the stacks
};

struct Plan {
  Schedule schedule;
  // Further departures, for a run whose steps may be numbered otherwise than in the run that they
  // come from: the actor to choose, by anchor. One that cannot be chosen is passed over.
  std::map<std::string, std::string, std::less<>> loose;
  bool stops_at_misfit = false;
  Detail detail = Detail::none;
};

struct Option {
  std::string text;
  bool preempts = false;  // it stops a thread that could go on, or lets time pass early
};

// Where an option's thread stands.
struct Whereabouts {
  size_t option = 0;
  std::string lock;
  std::vector<std::pair<std::string, uint64_t>> calls;  // as inspect::Place has them
};

struct Step {
  size_t chosen = 0;
  std::string anchor;  // who has run, and how far: `main+17`
  uint64_t site = 0;   // of that thread
  std::vector<Option> options;
  std::vector<Whereabouts> whereabouts;
};

// What a run has written.
class Trace {
 public:
  std::vector<Step> steps() const;
  // The schedule that repeats it.
  Schedule departures() const;

  bool has_threads = false;
  bool was_followed = false;  // by any process
  bool is_whole = true;       // there was room for every step
  size_t step_count = 0;
  std::string misfit;               // the plan's first departure that did not fit, in words
  std::set<std::string> unordered;  // what happened outside the schedule, in words
  std::vector<std::string> notes;

 private:
  friend class RunFile;
  std::string lines_;
};

class RunFile {
 public:
  // Both throw std::system_error.
  explicit RunFile(const Plan& plan);
  explicit RunFile(const char* path);
  ~RunFile();
  RunFile(const RunFile&) = delete;
  RunFile& operator=(const RunFile&) = delete;

  std::string path() const;
  Plan plan() const;
  Trace trace() const;
  // For another run.
  void reset(const Plan& plan);

  // One process at a time follows the plan, and the next goes on from its last step. One that a
  // debugger has started begins again. False if another has it.
  bool claim();

  // Unless the process's status then says otherwise.
  void mark_passed();
  bool has_passed() const;

  size_t step_count() const;
  void add_step(size_t chosen, std::string_view anchor, uint64_t site,
                std::span<const Option> options);
  // For the latest step. `lock` is a number, or 0.
  void add_whereabouts(size_t option, size_t lock, const inspect::Stack& stack);
  void add_misfit(std::string_view text) { add_remark('M', text); }
  void add_unordered(std::string_view text) { add_remark('U', text); }
  // For whoever started the run.
  void add_note(std::string_view text) { add_remark('N', text); }

 private:
  struct Layout;

  void map(int descriptor);
  void add_remark(char kind, std::string_view text);

  int descriptor_ = -1;
  Layout* file_ = nullptr;
};

}  // namespace hsarr::schedule
