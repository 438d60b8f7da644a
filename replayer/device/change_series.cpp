// When changes come back. change_words.cpp decides which of their words do.
#include "replayer/device/change_series.h"

#include <fmt/format.h>

#include <algorithm>

namespace hsarr::replayer {
namespace {

bool is_loose(const analysis::RecordedClaim& claim) {
  return !claim.is_dense && claim.region->is_shared && claim.range.size() == claim.region->size();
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
      if (is_loose(claim)) loose_unsubmitted_.insert(&work);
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
  Series& series = series_.try_emplace(&region, region, restorer_).first->second;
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
    series->second.kernels.insert(&work);
    in_use_.insert(region);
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
    if (found == series_.end() || found->second.starts.contains(&work)) continue;
    Series& series = found->second;
    series.starts[&work] = series.host.note_start();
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

const RecordedWork* ChangeSeries::overdue_before(const RecordedWork& kernel,
                                                 bool of_another_thread) const {
  for (const RecordedWork* work : unsubmitted_) {
    if (work->number > kernel.works_by_its_end || work->start >= kernel.end) break;
    if (!of_another_thread || work->author != kernel.author) return work;
  }
  return nullptr;
}

// A thread that is behind may have yet to make some of these changes itself.
void ChangeSeries::doubt_order(const RecordedWork& work, const Kernel& kernel, size_t end) {
  const RecordedWork* const overdue = kernel.is_dense ? nullptr : overdue_before(work, true);
  for (size_t i = kernel.applied; overdue && i < end; ++i) {
    const Change& change = kernel.changes[i];
    const RecordedRegion& region = *change.writes->region;
    const auto is_behind = [&](const RecordedWork* other) {
      return other->author != work.author && unsubmitted_.contains(other);
    };
    const auto is_all_of_it = [&](const analysis::RecordedClaim& claim) {
      return claim.region == &region && is_loose(claim);
    };
    if (std::ranges::none_of(change.claimants, is_behind) &&
        (change.is_dense || overdue->start > change.writes->position ||
         std::ranges::none_of(work.claims, is_all_of_it))) {
      continue;
    }
    return verdicts_.doubt(
        "order",
        fmt::format("results may be wrong: a kernel may write anywhere in {}, which threads share, "
                    "and at call {} they come in another order than they did. Record and replay "
                    "with --exact.",
                    region.name, work.call));
  }
}

uint64_t ChangeSeries::usual_patience() const {
  constexpr uint64_t kLeast = 2'000'000;
  if (held_.empty()) return kLeast;
  const RecordedWork& first = **held_.begin();
  return kLeast + 2 * (first.ended_at - first.submitted_at);
}

bool ChangeSeries::awaits_a_thread() const {
  return !held_.empty() && loose_unfinished_.contains(*held_.begin()) &&
         overdue_before(**held_.begin(), false);
}

uint64_t ChangeSeries::patience() const {
  return usual_patience() + (awaits_a_thread() ? extra_patience_ : 0);
}

const RecordedWork* ChangeSeries::first_to_let_go() {
  const auto ready =
      std::ranges::find_if(held_, [&](const auto* work) { return is_ready(started_.at(work)); });
  return ready != held_.end() ? *ready : *held_.begin();
}

bool ChangeSeries::is_a_thread_behind() {
  return !held_.empty() && overdue_before(*first_to_let_go(), true);
}

void ChangeSeries::give_way(bool is_in_a_wait) {
  // An exact replay that is still moving lets each kernel finish in its own time.
  const uint64_t time = reached_time_;
  if (held_.empty() || std::exchange(time_when_idle_, time) != time) return;
  const RecordedWork* const work = first_to_let_go();
  Kernel& kernel = started_.at(work);
  if (awaits_a_thread()) extra_patience_ /= 2;
  for (const Change& change : kernel.changes) {
    if (!is_in_a_wait && !change.is_dense) inputs_.suspect(*change.writes->region);
  }
  // The host may be watching memory for a result, and launch the next kernel when it has seen it.
  const bool is_in_part = !is_ready(kernel) && kernel.applied < kernel.ready;
  doubt_order(*work, kernel, is_in_part ? kernel.ready : kernel.changes.size());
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
  if (work.transfer) note_destination(work);
  if (work.claims.empty()) return;
  Kernel& kernel = kernel_of(work);
  if (!kernel.is_released_early) apply(kernel, kernel.changes.size());
  started_.erase(&work);
  loose_unfinished_.erase(&work);
  held_.erase(&work);
  for (const analysis::RecordedClaim& claim : work.claims) {
    const auto found = series_.find(claim.region);
    if (found == series_.end()) continue;
    Series& series = found->second;
    series.kernels.erase(&work);
    series.starts.erase(&work);
    if (!series.kernels.empty()) continue;
    in_use_.erase(claim.region);
    series.host.clear();
    if (reached_time_ == 0) series.expected.clear();
  }
  if (in_use_.empty()) is_watching_ = false;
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

// The program has seen the end of these kernels in some way of its own.
void ChangeSeries::end_region(const RecordedRegion& region) {
  const auto series = series_.find(&region);
  if (series == series_.end()) return;
  for (const RecordedWork* work : std::set<const RecordedWork*, EarlierEnd>(
           series->second.kernels.begin(), series->second.kernels.end())) {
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
