#include "core/analysis/diff/work_difference.h"

#include "core/analysis/diff/thread_comparison.h"

#include <algorithm>

namespace hsarr::analysis {
namespace {

constexpr size_t kMostWaiting = 1 << 14;

// One reading of both logs.
class WorkPass {
 public:
  // `only` names the threads to compare. If it is empty, all are.
  WorkPass(const Both<std::string>& paths, const WorkRules& rules, const Progress& progress,
           const std::set<std::string>& only)
      : rules_(rules), only_(only), logs_{Log(paths[0], progress), Log(paths[1], {})} {}

  // Returns the threads that it put off.
  std::set<std::string> run(std::vector<Difference>& differences) && {
    for (size_t side = 0; !logs_[0].is_over || !logs_[1].is_over;) {
      const bool is_level = logs_[0].waiting == logs_[1].waiting;
      side = is_level ? 1 - side : logs_[0].waiting > logs_[1].waiting;
      read_next_work(logs_[side].is_over ? 1 - side : side);
      if (logs_[0].waiting + logs_[1].waiting > kMostWaiting) put_off_the_longest();
    }
    add_extra_work(differences);
    for (auto& [name, thread] : threads_) {
      thread.compare_sent(true);
      std::ranges::move(thread.differences(), std::back_inserter(differences));
    }
    return std::move(put_off_);
  }

 private:
  struct Log {
    Log(const std::string& path, const Progress& progress) : input(path, progress) {}

    Input input;
    Context context{input};
    ResultCollector results;
    size_t waiting = 0;  // pieces of work, on all threads
    bool is_over = false;
  };

  void read_next_work(size_t side) {
    Log& log = logs_[side];
    while (const log::Record* record = log.context.next()) {
      if (rules_.compares_data) {
        if (auto result = log.results.add(*record)) add_result(side, std::move(*result));
      }
      if (record->entry->event == log::Event::work) return add_work(side);
    }
    for (WorkResult& result : log.results.take_rest()) add_result(side, std::move(result));
    log.is_over = true;
  }

  void add_work(size_t side) {
    const WorkPtr work = std::make_shared<KeptWork>(logs_[side].context);
    const auto name = rules_.thread_names.find(work->thread);
    if (side == 1 && name != rules_.thread_names.end()) work->thread = name->second;
    if (rules_.compares_data) logs_[side].results.add_work(work);
    if ((!only_.empty() && !only_.contains(work->thread)) || put_off_.contains(work->thread) ||
        (!rules_.moved_shapes.empty() && rules_.moved_shapes.contains(shape_of(*work)))) {
      return;
    }
    const Both<Input*> inputs{&logs_[0].input, &logs_[1].input};
    ThreadComparison& thread = threads_.try_emplace(work->thread, rules_, inputs).first->second;
    for (const size_t i : {0, 1}) logs_[i].waiting -= thread.waiting(i);
    thread.add_work(side, work, logs_[1 - side].is_over);
    for (const size_t i : {0, 1}) logs_[i].waiting += thread.waiting(i);
  }

  void add_result(size_t side, WorkResult result) {
    const auto thread = threads_.find(result.work->thread);
    if (thread != threads_.end()) thread->second.add_result(side, std::move(result));
  }

  // The log that is behind is the one that is read, so a thread on its own never waits for long.
  void put_off_the_longest() {
    const auto length = [](const auto& entry) {
      return entry.second.waiting(0) + entry.second.waiting(1);
    };
    const auto longest = std::ranges::max_element(threads_, {}, length);
    if (length(*longest) < 2) return;
    for (const size_t i : {0, 1}) logs_[i].waiting -= longest->second.waiting(i);
    put_off_.insert(longest->first);
    threads_.erase(longest);
  }

  // Where each run has work that the other lacks, it is likely to be one change, on a thread that
  // has another name.
  void add_extra_work(std::vector<Difference>& differences) const {
    Both<std::vector<WorkPtr>> extra;
    for (const auto& [name, thread] : threads_) {
      for (const size_t side : {0, 1}) {
        if (const WorkPtr work = thread.extra(side)) extra[side].push_back(work);
      }
    }
    for (size_t i = 0; i < std::max(extra[0].size(), extra[1].size()); ++i) {
      Difference& difference = differences.emplace_back(Difference{"work"});
      for (const size_t side : {0, 1}) {
        if (i < extra[side].size()) difference.sides[side] = extra[side][i]->side();
      }
      if (i >= extra[0].size() || i >= extra[1].size()) continue;
      const KeptWork& first = *extra[0][i];
      const KeptWork& second = *extra[1][i];
      difference.field =
          compare_pair(first, second, true, rules_.suppressions)
              .certain.value_or(FieldDifference{"the thread", api::printable(first.work.author),
                                                api::printable(second.work.author)});
    }
  }

  const WorkRules& rules_;
  const std::set<std::string>& only_;
  Both<Log> logs_;
  std::map<std::string, ThreadComparison> threads_;
  std::set<std::string> put_off_;
};

}  // namespace

std::vector<Difference> differences_in_work(const Both<std::string>& paths, const WorkRules& rules,
                                            const Progress& progress) {
  std::vector<Difference> differences;
  std::set<std::string> threads;
  do {
    threads = WorkPass(paths, rules, progress, threads).run(differences);
  } while (!threads.empty());
  return differences;
}

}  // namespace hsarr::analysis
