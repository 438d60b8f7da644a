#include "core/schedule/search.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <random>
#include <unordered_map>

#include "core/base/text.h"

namespace hsarr::schedule {
namespace {

// The schedules that have one departure more than those of the level before.
class Level {
 public:
  struct Candidate {
    std::shared_ptr<const Schedule> parent;
    size_t step = 0;
    std::string option;
    size_t rank = 0;  // how many of its kind came before it
  };

  explicit Level(size_t room) : room_(room) {}

  void add(const std::shared_ptr<const Schedule>& parent, size_t step, const std::string& option,
           size_t kind) {
    const size_t rank = parent->has_threads ? kinds_[kind]++ : 0;
    if (is_cut_ && rank >= worst_rank_) return;
    candidates_.push_back({parent, step, option, rank});
    if (candidates_.size() / 2 > room_) keep_best();
  }

  std::deque<Candidate> take() {
    keep_best();
    return std::move(candidates_);
  }

  bool is_cut() const { return is_cut_; }

 private:
  void keep_best() {
    std::ranges::stable_sort(candidates_, {}, &Candidate::rank);
    if (candidates_.size() <= room_) return;
    is_cut_ = true;
    worst_rank_ = candidates_[room_].rank;
    candidates_.resize(room_);
  }

  size_t room_;
  std::deque<Candidate> candidates_;
  std::unordered_map<size_t, size_t> kinds_;
  bool is_cut_ = false;
  size_t worst_rank_ = 0;
};

// Of a departure: where it is, and what it puts before what, without the numbers of packets,
// signals and threads.
size_t kind_of(size_t parents_kind, const Step& step, size_t option) {
  std::string text = step.options[0].text + step.options[option].text;
  std::erase_if(text, [](char letter) { return letter >= '0' && letter <= '9'; });
  return std::hash<std::string>()(text) + step.site + 31 * parents_kind;
}

class Searcher {
 public:
  using OnRun = std::function<bool(const Findings&, const Outcome&)>;

  Searcher(const Bounds& bounds, const Runner& runner, const OnRun& on_run)
      : bounds_(bounds), runner_(runner), on_run_(on_run), next_(bounds.runs) {}

  Findings search() {
    const bool is_random = bounds_.strategy == Strategy::random;
    // PCT needs the default order's length.
    if (!is_random || bounds_.has_threads) start({bounds_.has_threads});
    if (!finish_all()) return findings_;
    if (is_random) {
      if (bounds_.has_threads) findings_.runs = started_ = 0;
    } else if (!go_by_levels()) {
      return findings_;
    }
    const bool goes_on = is_random || (mixes() && findings_.hit_limit);
    while (goes_on && started_ < bounds_.runs) {
      if (!make_room()) return findings_;
      start_random();
    }
    finish_all();
    return findings_;
  }

 private:
  struct Started {
    Schedule schedule;
    std::function<Outcome()> finish;
  };

  bool mixes() const { return bounds_.has_threads && bounds_.strategy == Strategy::both; }

  // Each of the next three returns false if the search is over.
  bool go_by_levels() {
    for (findings_.whole_levels = 1;; ++findings_.whole_levels) {
      std::deque<Level::Candidate> level = next_.take();
      const bool is_too_large = next_.is_cut() || level.size() > bounds_.runs - started_;
      if (level.empty() && !is_too_large) return true;
      findings_.ran_out = is_too_large;
      findings_.hit_limit |= is_too_large;
      next_ = Level(is_too_large ? 0 : bounds_.runs - started_ - level.size());
      for (bool is_randoms_turn = false; !level.empty() && started_ < bounds_.runs;) {
        if (!make_room()) return false;
        if (is_randoms_turn) {
          start_random();
        } else {
          Schedule schedule = *level.front().parent;
          schedule.departures[level.front().step] = std::move(level.front().option);
          level.pop_front();
          start(std::move(schedule));
        }
        is_randoms_turn = !is_randoms_turn && is_too_large && mixes();
      }
      if (!finish_all()) return false;
      if (is_too_large) return true;
    }
  }

  bool make_room() { return running_.size() < bounds_.jobs || finish_oldest(); }

  bool finish_all() {
    while (!running_.empty()) {
      if (!finish_oldest()) return false;
    }
    return true;
  }

  void start(Schedule schedule) {
    ++started_;
    const bool is_default = schedule == Schedule{true};
    auto finish =
        runner_({.schedule = schedule, .detail = is_default ? Detail::sites : Detail::none});
    running_.push_back({std::move(schedule), std::move(finish)});
  }

  void start_random() {
    const Seed seed = bounds_.has_threads
                          ? Seed{bounds_.first_seed + seeds_used_++, findings_.steps}
                          : Seed{seeds_(), bounds_.departures};
    start({bounds_.has_threads, {}, seed});
  }

  bool finish_oldest() {
    const Started run = std::move(running_.front());
    running_.pop_front();
    Outcome outcome = run.finish();
    const Trace& trace = outcome.trace;
    ++findings_.runs;
    findings_.random_runs += run.schedule.seed ? 1 : 0;
    findings_.unordered.insert(trace.unordered.begin(), trace.unordered.end());
    if (run.schedule == Schedule{bounds_.has_threads}) {
      findings_.steps = trace.step_count;
      findings_.was_followed = trace.was_followed;
    }
    if (outcome.verdict == Verdict::skipped) findings_.skipped = outcome.output;
    if (outcome.failed()) findings_.failure = {findings_.runs, run.schedule, outcome};
    if (outcome.verdict != Verdict::passed || !findings_.was_followed) return false;
    if (!trace.is_whole) findings_.unordered.insert("a run had more steps than can be kept");
    if (!trace.misfit.empty()) {
      if (!findings_.unrepeatable) findings_.unrepeatable = run.schedule;
      findings_.unordered.insert(
          "runs under one schedule differed, so some input of theirs varies");
    } else if (bounds_.strategy != Strategy::random && !run.schedule.seed && !findings_.ran_out) {
      add_successors(run.schedule, trace.steps());
    }
    return !on_run_ || on_run_(findings_, outcome);
  }

  // Departing only after the last departure reaches each schedule once.
  void add_successors(const Schedule& schedule, const std::vector<Step>& steps) {
    const auto parent = std::make_shared<const Schedule>(schedule);
    size_t preemptions = 0;
    size_t kind = 0;
    size_t first = 0;
    for (const auto& [number, option] : schedule.departures) {
      if (number > steps.size()) return;
      const Step& step = steps[number - 1];
      preemptions += step.options[step.chosen].preempts ? 1 : 0;
      kind = kind_of(kind, step, step.chosen);
      first = number;
    }
    for (size_t at = first; at < steps.size(); ++at) {
      for (size_t option = 1; option < steps[at].options.size(); ++option) {
        const bool departs_too_often = schedule.departures.size() >= bounds_.departures;
        findings_.hit_departures |= departs_too_often;
        if (departs_too_often ||
            (steps[at].options[option].preempts && preemptions >= bounds_.preemptions)) {
          findings_.hit_limit = true;
        } else {
          next_.add(parent, at + 1, steps[at].options[option].text,
                    kind_of(kind, steps[at], option));
        }
      }
    }
  }

  const Bounds& bounds_;
  const Runner& runner_;
  const OnRun& on_run_;
  Findings findings_;
  std::deque<Started> running_;
  size_t started_ = 0;
  Level next_;
  uint64_t seeds_used_ = 0;
  std::mt19937_64 seeds_{bounds_.first_seed};
};

}  // namespace

Runner in_children(Run run, std::chrono::seconds limit) {
  return [run = std::move(run), limit](const Plan& plan) {
    const auto child = std::make_shared<Child>(run, limit);
    child->start(plan);
    return [child] { return child->finish(); };
  };
}

Findings search(const Bounds& bounds, const Runner& runner, const Searcher::OnRun& on_run) {
  return Searcher(bounds, runner, on_run).search();
}

void use_seeds(Bounds& bounds, std::string_view range, std::string_view source) {
  std::string_view rest = range;
  const auto first = parse_number(trimmed(take_until(rest, '-')));
  const auto last = range.find('-') == std::string_view::npos ? first : parse_number(trimmed(rest));
  if (!first || !last || *last < *first || *last - *first == UINT64_MAX) {
    throw std::invalid_argument(
        fmt::format("bad {} {}: write one seed, or the first and the last, as in 1-500", source,
                    in_quotes(range)));
  }
  bounds.strategy = Strategy::random;
  bounds.first_seed = *first;
  bounds.runs = *last - *first + 1;
}

}  // namespace hsarr::schedule
