// Faults: calls that fail on purpose, without reaching the runtime.
//
//   FUNCTION[:PARAMETER=VALUE]...[:when=N][:error=STATUS]
//
// A number, in VALUE or N, may be a range: `2..5`, `3..` or `..9`. `when` counts the calls whose
// parameters match, from 1. Commas or white space separate faults. docs/faults.md has more.
#pragma once

#include <hsarr/api/value.h>

#include <atomic>
#include <deque>

namespace hsarr::api {

constexpr const char* kFaultsVariable = "HSARR_FAULTS";

// Whether a function has a status with which to fail.
bool is_fallible(Function function);

// The name that is fewest edits from `wrong`, whatever the case of their letters.
std::string nearest_name(std::string_view wrong, const std::vector<std::string>& names);

class Faults {
 public:
  // Throws std::invalid_argument, which names the mistake and the nearest valid word, and then
  // adds nothing. No call may be in progress.
  void add(std::string_view spec);

  // Counts a call, and gives the status that it is to fail with, if it is. Where several faults
  // apply, the first wins. Any thread may call this.
  std::optional<Word> strike(Function function, const Word* args, const Namer& namer);

  // A sentence for each fault that has not fired.
  std::vector<std::string> unfired() const;

  struct Range {
    Word first = 0;
    Word last = UINT64_MAX;
  };
  struct Condition {
    size_t param = 0;
    Range range;       // a signed number is counted from the lowest
    std::string name;  // of an object; then `range` is not used
  };
  struct Fault {
    std::string text;
    Function function = Function::count;
    std::vector<Condition> conditions;
    Range when{1};
    Word error = 0;
  };

 private:
  struct Armed {
    Fault fault;
    std::atomic<uint64_t> matched{0};
    std::atomic<bool> fired{false};
  };
  std::deque<Armed> faults_;
};

}  // namespace hsarr::api
