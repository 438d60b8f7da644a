// When changes come back. change_words.cpp decides which of their words do.
#include "replayer/device/change_series.h"

#include <fmt/format.h>

#include <algorithm>

namespace hsarr::replayer {
namespace {

bool may_write_anywhere(const analysis::RecordedClaim& claim) {
  return !claim.is_dense && claim.range.size() == claim.region->size();
}

bool is_loose(const analysis::RecordedClaim& claim) {
  return may_write_anywhere(claim) && claim.region->is_shared;
}

}  // namespace

ChangeSeries::ChangeSeries(const DeviceLog& log, Restorer& restorer, InputChecks& inputs,
                           Verdicts& verdicts)
    : overtaken_callbacks(log, restorer, verdicts),
      restorer_(restorer),
      inputs_(inputs),
      verdicts_(verdicts) {
  std::map<const RecordedRegion*, std::vector<const RecordedWork*>> claimants;
  for (const RecordedWork& work : log.works()) {
    for (const analysis::RecordedClaim& claim : work.claims) {
      if (claim.region->changes.empty()) continue;
      claimants[claim.region].push_back(&work);
      Series& series = series_.try_emplace(claim.region, *claim.region, restorer_).first->second;
      if (!is_loose(claim)) continue;
      loose_unsubmitted_.insert(&work);
      ++series.loose_claims;
    }
  }
  if (claimants.empty()) return;
  for (const RecordedWork& work : log.works()) unsubmitted_.insert(unsubmitted_.end(), &work);
  for (const auto& [region, kernels] : claimants) add_series(*region, kernels);
  loose_unfinished_.insert(loose_unsubmitted_.begin(), loose_unsubmitted_.end());
  std::ranges::sort(unreached_, {}, &RecordedWrites::position);
}

void ChangeSeries::add_series(const RecordedRegion& region,
                              const std::vector<const RecordedWork*>& kernels) {
  Series& series = series_.at(&region);
  struct Claimants {
    std::map<std::string_view, const RecordedWork*> latest;  // by author
    size_t dense_end = 0;
  };
  ByteMap<Claimants> claimants;
  auto next = kernels.begin();
  for (const RecordedWrites* writes : region.changes) {
    for (; next != kernels.end() && (*next)->start <= writes->position; ++next) {
      for (const analysis::RecordedClaim& claim : (*next)->claims) {
        if (claim.region != &region) continue;
        claimants.update(claim.range, [&](Claimants& all) {
          all.latest[(*next)->author] = *next;
          if (claim.is_dense) all.dense_end = std::max(all.dense_end, (*next)->end);
        });
      }
    }
    Change change{writes};
    const uint64_t first = writes->range.begin;
    claimants.for_each({first, first + 1}, [&](ByteRange, const Claimants& all) {
      change.is_dense = writes->position < all.dense_end;
      for (const auto& [author, work] : all.latest) {
        if (writes->position < work->end) change.claimants.push_back(work);
      }
    });
    series.unapplied.emplace(std::pair(first, writes->position), std::move(change));
    unreached_.push_back(writes);
  }
}

void ChangeSeries::submitted(const RecordedWork& work) {
  if (unsubmitted_.erase(&work) == 0) return;
  loose_unsubmitted_.erase(&work);
  for (const auto& [region, range, is_dense] : work.claims) {
    const auto series = series_.find(region);
    if (series == series_.end()) continue;
    series->second.kernels.try_emplace(&work, Starts::kNever);
    in_use_.insert(region);
    between_kernels_.remove(series->second.host);
    if (is_dense && inputs_.is_in_order()) drop_hosts_changes(*region, work.start);
    if (is_dense) continue;
    // The host is past the earlier changes, and may have overwritten them since.
    for (size_t& next = series->second.passed; inputs_.is_in_order() &&
                                               next < region->changes.size() &&
                                               region->changes[next]->position < work.start;) {
      apply(*region->changes[next++]);
    }
    expect_as_it_is(*region, range);
  }
}

void ChangeSeries::started(const RecordedWork& work) {
  for (const analysis::RecordedClaim& claim : work.claims) {
    const auto found = series_.find(claim.region);
    if (found == series_.end()) continue;
    Series& series = found->second;
    const auto own = series.kernels.find(&work);
    if (own == series.kernels.end() || own->second != Starts::kNever) continue;
    own->second = series.host.note_start();
    series.look_at_host();
  }
}

bool ChangeSeries::is_ahead(const RecordedWork& work) const {
  return (!loose_unsubmitted_.empty() && (*loose_unsubmitted_.begin())->number < work.number) ||
         (!loose_unfinished_.empty() &&
          (*loose_unfinished_.begin())->works_by_its_end < work.number);
}

ChangeSeries::Kernel& ChangeSeries::kernel_of(const RecordedWork& work) {
  const auto [found, is_new] = started_.try_emplace(&work);
  Kernel& kernel = found->second;
  if (!is_new) return kernel;
  for (const auto& [region, range, is_dense] : work.claims) {
    const auto series = series_.find(region);
    if (series == series_.end()) continue;
    const auto& unapplied = series->second.unapplied;
    for (auto next = unapplied.lower_bound({range.begin, work.start});
         next != unapplied.end() && next->first.first < range.end;) {
      const auto [first, position] = next->first;
      if (position < work.start || position >= work.end) {
        next = unapplied.lower_bound({position < work.start ? first : first + 1, work.start});
        continue;
      }
      kernel.changes.push_back(next->second);
      kernel.is_dense &= is_dense;
      ++next;
    }
  }
  std::ranges::sort(kernel.changes, {},
                    [](const Change& change) { return change.writes->position; });
  return kernel;
}

// A change that a kernel may have made cannot come before its launch.
bool ChangeSeries::is_submitted(const Change& change) const {
  return std::ranges::none_of(
      change.claimants, [&](const RecordedWork* work) { return unsubmitted_.contains(work); });
}

bool ChangeSeries::is_ready(Kernel& kernel) const {
  while (kernel.ready < kernel.changes.size() && is_submitted(kernel.changes[kernel.ready]))
    ++kernel.ready;
  return kernel.ready == kernel.changes.size();
}

bool ChangeSeries::may_finish(const RecordedWork& work) {
  if (work.claims.empty()) return true;
  Kernel& kernel = kernel_of(work);
  if (kernel.is_released || kernel.is_released_early || work.works_by_its_end < reached_work_ ||
      work.ended_at < reached_time_ || (is_ready(kernel) && kernel.is_dense)) {
    return true;
  }
  held_.insert(&work);
  return false;
}

bool ChangeSeries::is_work_overdue(const RecordedWork& kernel, Whose whose) const {
  for (const RecordedWork* work : unsubmitted_) {
    if (work->number > kernel.works_by_its_end || work->start >= kernel.end) break;
    if (whose == Whose::any || (whose == Whose::own) == (work->author == kernel.author))
      return true;
  }
  return false;
}

// A thread that is behind may have yet to make some of these changes itself. The kernel's own is
// not behind if it is watching memory for them, and then it does not wait.
void ChangeSeries::doubt_order(const RecordedWork& work, const Kernel& kernel, size_t end,
                               const Idle& program) {
  if (kernel.is_dense) return;
  const bool is_author_behind =
      is_work_overdue(work, Whose::own) && program.is_waiting(work.author);
  const bool is_another_behind = is_work_overdue(work, Whose::others);
  for (size_t i = kernel.applied; (is_author_behind || is_another_behind) && i < end; ++i) {
    const Change& change = kernel.changes[i];
    const RecordedRegion& region = *change.writes->region;
    const auto is_behind = [&](const RecordedWork* other) {
      return other->author != work.author && unsubmitted_.contains(other);
    };
    const auto is_all_of_it = [&](const analysis::RecordedClaim& claim) {
      return claim.region == &region &&
             (is_author_behind ? may_write_anywhere(claim) : is_loose(claim));
    };
    if (std::ranges::none_of(change.claimants, is_behind) &&
        (change.is_dense || std::ranges::none_of(work.claims, is_all_of_it))) {
      continue;
    }
    return verdicts_.doubt(
        "order",
        fmt::format(
            "results may be wrong: a kernel may write anywhere in {}, and at call {} a thread "
            "is behind where it was when that kernel ended. Record and replay with --exact.",
            region.name, work.call));
  }
}

uint64_t ChangeSeries::usual_patience() const {
  constexpr uint64_t kLeast = 2'000'000;
  if (held_.empty()) return kLeast;
  const RecordedWork& first = **held_.begin();
  const std::vector<Change>& changes = started_.at(&first).changes;
  // The recorder may have let other threads go on before it looked.
  const uint64_t end =
      std::max(first.ended_at, changes.empty() ? 0 : changes.back().writes->found_at);
  return kLeast + 2 * (end - first.submitted_at);
}

bool ChangeSeries::awaits_a_thread() const {
  if (held_.empty()) return false;
  const RecordedWork* const first = *held_.begin();
  return is_work_overdue(*first, loose_unfinished_.contains(first) ? Whose::any : Whose::own);
}

uint64_t ChangeSeries::patience(bool may_be_at_work) const {
  if (awaits_a_thread()) return usual_patience() + extra_patience_;
  return usual_patience() + (may_be_at_work ? extra_patience_ / 4 : 0);
}

const RecordedWork* ChangeSeries::first_to_let_go() {
  const auto ready =
      std::ranges::find_if(held_, [&](const auto* work) { return is_ready(started_.at(work)); });
  return ready != held_.end() ? *ready : *held_.begin();
}

bool ChangeSeries::is_a_thread_behind(uint64_t paused_after) {
  const RecordedWork& kernel = *first_to_let_go();
  return paused_after <= kernel.works_by_its_end || is_work_overdue(kernel, Whose::any);
}

void ChangeSeries::give_way(const Idle& program) {
  // An exact replay that is still moving lets each kernel finish in its own time.
  const uint64_t time = reached_time_;
  if (held_.empty() || std::exchange(time_when_idle_, time) != time) return;
  const RecordedWork* const work = first_to_let_go();
  Kernel& kernel = started_.at(work);
  const bool was_in_vain = awaits_a_thread() ? program.has_busy_threads : program.may_be_at_work;
  extra_patience_ = was_in_vain
                        ? extra_patience_ / 2
                        : std::min(extra_patience_ + kMostExtraPatience / 256, kMostExtraPatience);
  if (!program.is_in_a_wait) {
    for (const Change& change : kernel.changes) {
      if (!change.is_dense) inputs_.suspect(*change.writes->region);
    }
  }
  // The host may be watching memory for a result, and launch the next kernel when it has seen it.
  const bool is_in_part = !is_ready(kernel) && kernel.applied < kernel.ready;
  doubt_order(*work, kernel, is_in_part ? kernel.ready : kernel.changes.size(), program);
  if (is_in_part) return apply(kernel, kernel.ready);
  kernel.is_released = true;
  held_.erase(work);
}

void ChangeSeries::apply_up_to(uint64_t time) {
  for (; !unreached_.empty() && unreached_.front()->found_at < time; unreached_.pop_front())
    apply(*unreached_.front());
}

void ChangeSeries::apply_before(const RecordedWork& work) {
  // An exact replay's time stops short of such a copy until the program makes it.
  if (work.is_cpu_copy && reached_time_ != 0)
    note_reached_time(std::max(reached_time_.load(), work.submitted_at));
  apply_up_to(std::min(reached_time_.load(), work.submitted_at));
}

bool ChangeSeries::release_early() {
  for (const RecordedWork* work : held_) started_.at(work).is_released_early = true;
  return !std::exchange(held_, {}).empty();
}

void ChangeSeries::finishing(const RecordedWork& work) {
  note_destinations(work);
  if (work.claims.empty()) return;
  Kernel& kernel = kernel_of(work);
  const bool leaves_changes = kernel.is_released_early;
  if (!leaves_changes) apply(kernel, kernel.changes.size());
  started_.erase(&work);
  loose_unfinished_.erase(&work);
  held_.erase(&work);
  for (const analysis::RecordedClaim& claim : work.claims) {
    const auto found = series_.find(claim.region);
    if (found == series_.end()) continue;
    Series& series = found->second;
    series.kernels.erase(&work);
    if (leaves_changes)
      series.left.update(claim.range, [&](size_t& end) { end = std::max(end, work.end); });
    series.loose_claims -= is_loose(claim) ? 1 : 0;
    if (!series.kernels.empty() || in_use_.erase(claim.region) == 0) continue;
    if (reached_time_ == 0) series.expected.clear();
    watch_between_kernels(*claim.region);
  }
}

void ChangeSeries::apply(Kernel& kernel, size_t end) {
  if (!kernel.is_dense) {
    for (const RecordedRegion* region : in_use_) series_.at(region).look_at_host();
  }
  for (; kernel.applied < end; ++kernel.applied) {
    const Change& change = kernel.changes[kernel.applied];
    apply(*change.writes);
    if (!change.is_dense && !inputs_.is_in_order())
      overtaken_callbacks.note_restored(*change.writes);
  }
}

void ChangeSeries::begin_region(const RecordedRegion& region) {
  if (series_.contains(&region) && !in_use_.contains(&region)) watch_between_kernels(region);
}

// The program has seen the end of these kernels in some way of its own.
void ChangeSeries::end_region(const RecordedRegion& region) {
  const auto series = series_.find(&region);
  if (series == series_.end()) return;
  std::set<const RecordedWork*, EarlierEnd> kernels;
  for (const auto& [work, start] : series->second.kernels) kernels.insert(work);
  for (const RecordedWork* work : kernels) {
    for (const Change& change : kernel_of(*work).changes) {
      if (change.writes->region == &region) apply(*change.writes);
    }
  }
}

void ChangeSeries::clear() {
  overtaken_callbacks.clear();
  started_.clear();
  held_.clear();
}

}  // namespace hsarr::replayer
