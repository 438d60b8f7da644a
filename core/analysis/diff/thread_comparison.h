// Compares what one thread did in two runs: its nth piece of work with the other run's nth, and
// what each wrote. The runs are given piece by piece, in any mix, and the one that is ahead waits
// here.
#pragma once

#include "core/analysis/diff/results.h"
#include "core/analysis/diff/work_difference.h"

namespace hsarr::analysis {

class ThreadComparison {
 public:
  ThreadComparison(const WorkRules& rules, const Both<Input*>& inputs)
      : rules_(rules), inputs_(inputs) {}

  // `side` is 0 for the first run. Once the other is over, only the first extra piece is kept.
  void add_work(size_t side, const WorkPtr& work, bool is_other_over);
  void add_result(size_t side, WorkResult result);
  // What a copy sent is known for sure only when it is over, or the logs are.
  void compare_sent(bool are_logs_over);

  size_t waiting(size_t side) const { return side == ahead_ ? waiting_.size() : 0; }
  // At the end: the first piece that only this run has, or null.
  WorkPtr extra(size_t side) const { return waiting(side) != 0 ? waiting_.front() : nullptr; }
  // The first difference in work and the first in data; failing those, the doubts.
  std::vector<Difference> differences() const { return found_.empty() ? doubts_ : found_; }

 private:
  void compare(const WorkPtr& first, const WorkPtr& second);
  void note_data(Difference difference);
  void note_doubt(Difference difference);

  const WorkRules& rules_;
  Both<Input*> inputs_;
  std::deque<WorkPtr> waiting_;
  std::deque<Both<WorkPtr>> copies_;
  size_t ahead_ = 0;
  Both<uint64_t> seen_{};
  // Results that the other run has yet to show, by position and argument.
  Both<std::map<std::pair<uint64_t, int64_t>, WorkResult>> lone_results_;
  bool has_work_differed_ = false;
  bool has_data_differed_ = false;
  std::vector<Difference> found_;
  std::vector<Difference> doubts_;
  std::set<std::string> doubt_topics_;
};

}  // namespace hsarr::analysis
