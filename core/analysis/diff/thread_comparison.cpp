#include "core/analysis/diff/thread_comparison.h"

namespace hsarr::analysis {

void ThreadComparison::add_work(size_t side, const WorkPtr& work, bool is_other_over) {
  compare_sent(false);
  if (has_work_differed_) return;
  work->position = ++seen_[side];
  if (waiting(1 - side) == 0) {
    ahead_ = side;
    if (!is_other_over || waiting_.empty()) waiting_.push_back(work);
    return;
  }
  const WorkPtr partner = std::move(waiting_.front());
  waiting_.pop_front();
  side == 0 ? compare(work, partner) : compare(partner, work);
}

void ThreadComparison::compare(const WorkPtr& first, const WorkPtr& second) {
  const WorkDifferences found =
      compare_pair(*first, *second, rules_.is_threaded, rules_.suppressions);
  if (found.certain) {
    found_.insert(found_.begin(), {"work", {first->side(), second->side()}, found.certain});
    has_work_differed_ = true;
    waiting_.clear();
    return;
  }
  for (const FieldDifference& doubt : found.doubts) {
    if (doubt_topics_.contains(doubt.suppression)) continue;
    note_doubt({"work", {first->side(), second->side()}, doubt, false});
  }
  if (rules_.compares_data && first->work.transfer) copies_.push_back({first, second});
}

void ThreadComparison::compare_sent(bool are_logs_over) {
  for (; !copies_.empty(); copies_.pop_front()) {
    const auto& [first, second] = copies_.front();
    if (!are_logs_over && !(first->is_over && second->is_over)) return;
    std::optional<Difference> sent = compare_sent_data(*first, *second);
    if (sent && !rules_.suppressions.covers_input(sent->sides[0].text)) note_data(std::move(*sent));
  }
}

void ThreadComparison::add_result(size_t side, WorkResult result) {
  if (result.work->position == 0 || has_work_differed_ || has_data_differed_) return;
  const std::pair key(result.work->position, result.argument);
  const auto partner = lone_results_[1 - side].extract(key);
  if (!partner) return void(lone_results_[side].insert_or_assign(key, std::move(result)));
  const WorkResult& first = side == 0 ? result : partner.mapped();
  const WorkResult& second = side == 0 ? partner.mapped() : result;
  if (auto found = compare_results(first, *inputs_[0], second, *inputs_[1])) {
    note_data(std::move(*found));
  }
}

void ThreadComparison::note_data(Difference difference) {
  if (!difference.is_certain) return note_doubt(std::move(difference));
  if (!std::exchange(has_data_differed_, true)) found_.push_back(std::move(difference));
}

// Doubts about data have no suppression, so only the first of them is kept.
void ThreadComparison::note_doubt(Difference difference) {
  const std::string topic = difference.field ? difference.field->suppression : "";
  if (doubt_topics_.insert(topic).second) doubts_.push_back(std::move(difference));
}

}  // namespace hsarr::analysis
