#include "core/analysis/diff/difference.h"

#include <algorithm>

#include "core/analysis/diff/call_difference.h"
#include "core/analysis/diff/work_difference.h"

namespace hsarr::analysis {
namespace {

// What has to be known of a whole log before its parts can be compared.
struct Survey {
  WorkCensus census;
  std::map<uint64_t, std::string> threads;     // by origin
  std::set<std::string, std::less<>> callers;  // the first two
  uint64_t works = 0;
  bool uses_hip = false;
  bool has_threaded_work = false;
  bool has_workers = false;
  bool is_whole = false;
};

Survey survey(const std::string& path, const Progress& progress, Comparison& result) {
  Input input(path, progress);
  Context context(input);
  Survey found;
  bool is_closed = false;
  while (const log::Record* record = context.next()) {
    const log::Event event = record->entry->event;
    if (record->is_call() && !record->by_tool()) {
      if (found.callers.size() < 2) found.callers.emplace(record->lineage);
      found.uses_hip |= shows_hip(*record);
    } else if (event == log::Event::work) {
      ++found.works;
      found.census.add(KeptWork(context));
    } else if (event == log::Event::runtime_opened || event == log::Event::runtime_closed) {
      is_closed = event == log::Event::runtime_closed;
    }
  }
  const log::Reader& reader = input.reader();
  found.has_threaded_work = context.device().is_threaded();
  for (const auto& [origin, lineage] : context.device().origins()) found.threads[origin] = lineage;
  // HIP then submits from threads of its own, which take the program's work as it comes.
  found.has_workers = std::ranges::count(input.header().environment, "AMD_DIRECT_DISPATCH=0") != 0;
  found.is_whole = reader.problems().empty() && (is_closed || input.header().exited);
  std::ranges::copy(reader.problems(), std::back_inserter(result.problems));
  result.is_damaged |= reader.is_damaged();
  return found;
}

}  // namespace

Comparison compare_logs(const Both<std::string>& paths, const DiffScope& scope,
                        const Progress& progress) {
  const auto stage = [&](double from, double to) -> Progress {
    if (!progress) return {};
    return [=, &progress](double fraction) { progress(from + fraction * (to - from)); };
  };
  Comparison result;
  const Survey a = survey(paths[0], stage(0, 0.05), result);
  Survey b = survey(paths[1], stage(0.05, 0.1), result);
  result.works = a.works;
  if (a.works != 0 || b.works != 0) {
    const bool is_threaded = a.has_threaded_work || b.has_threaded_work;
    const bool is_in_any_order = a.has_workers || b.has_workers;
    ThreadNames names;
    for (const auto& [origin, lineage] : b.threads) {
      if (a.threads.contains(origin)) names[lineage] = a.threads.at(origin);
    }
    b.census.rename(names);
    const WorkRules rules{a.census.moved_in(b.census, is_in_any_order), names, is_threaded,
                          scope.data, scope.suppressions};
    result.differences = differences_in_work(paths, rules, stage(0.1, 0.4));
  }
  if (scope.calls) {
    using enum Comparison::Calls;
    result.calls_compared = a.uses_hip || b.uses_hip ? failures_and_allocations
                            : a.callers.size() > 1 || b.callers.size() > 1 ? by_number
                                                                           : in_order;
    if (auto found = difference_in_calls(paths, result.calls_compared, stage(0.4, 1))) {
      result.differences.push_back(std::move(*found));
    }
  }
  if (a.is_whole != b.is_whole) {
    const auto end_of = [](const Survey& log) {
      return Difference::Side{.text = log.is_whole ? "the log is whole" : "the log stops early"};
    };
    result.differences.push_back({"end", {end_of(a), end_of(b)}});
  }
  std::ranges::stable_sort(result.differences, std::greater(), &Difference::is_certain);
  return result;
}

}  // namespace hsarr::analysis
