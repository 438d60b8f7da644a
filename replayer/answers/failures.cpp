#include "replayer/answers/failures.h"

#include "core/interpose/owners.h"

namespace hsarr::replayer {
namespace {

// Keeps memory bounded when a program's requests are all different.
constexpr size_t kMostSuccessesKept = 1 << 14;

}  // namespace

void Failures::survey(CallKey key, const log::Record& record) {
  if (!record.succeeded()) {
    failing_.insert(key);
    functions_.set(api::index_of(record.entry->function));
  } else if (succeeding_.size() < kMostSuccessesKept) {
    succeeding_.insert(key);
  }
}

void Failures::count(CallKey key, const log::Record& record) {
  if (!failing_.contains(key)) return;
  History& history = histories_[{key, std::string(record.lineage)}];
  if (!record.succeeded()) history.statuses[history.recorded] = record.result;
  ++history.recorded;
}

bool Failures::always_succeeded(CallKey key) const {
  return succeeding_.contains(key) && !failing_.contains(key);
}

std::optional<Word> Failures::take(CallKey key) {
  if (!failing_.contains(key)) return std::nullopt;
  const std::lock_guard guard(lock_);
  History& history = histories_[{key, interpose::lineage_of_this_thread()}];
  const auto found = history.statuses.find(history.replayed++);
  return found == history.statuses.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace hsarr::replayer
