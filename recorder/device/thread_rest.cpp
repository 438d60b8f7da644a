#include "recorder/device/thread_rest.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "core/base/undisturbed.h"
#include "core/inspect/activity.h"

namespace hsarr::recorder {

ThreadRest::Member::Member(ThreadRest& all, bool is_programs) : all_(all), may_work_(is_programs) {
  const std::lock_guard lock(all_.lock_);
  all_.members_.push_back(this);
}

ThreadRest::Member::~Member() {
  const std::lock_guard lock(all_.lock_);
  std::erase(all_.members_, this);
}

bool ThreadRest::is_another_at_work(std::map<pid_t, uint64_t>& run_times) {
  const pid_t self = gettid();
  const std::lock_guard lock(lock_);
  return std::ranges::any_of(members_, [&](const Member* member) {
    if (member->id_ == self || !member->may_work_.load(std::memory_order_acquire) ||
        inspect::SystemCall(member->id_).may_be_asleep()) {
      return false;
    }
    const uint64_t time = inspect::processor_time_of(member->id_);
    const std::chrono::nanoseconds run(time -
                                       run_times.try_emplace(member->id_, time).first->second);
    return run < most_saved_ / kShareOfARun;
  });
}

void ThreadRest::await_others() {
  constexpr std::chrono::microseconds kBetweenLooks(20);
  const Clock::time_point start = Clock::now();
  saved_ = std::min(saved_ + (start - std::exchange(latest_wait_, start)) / kShare, most_saved_);
  if (saved_ <= Clock::duration::zero()) return;
  const Undisturbed undisturbed;
  std::map<pid_t, uint64_t> run_times;
  while (is_another_at_work(run_times) && Clock::now() - start < saved_)
    std::this_thread::sleep_for(kBetweenLooks);
  saved_ -= Clock::now() - start;
}

}  // namespace hsarr::recorder
