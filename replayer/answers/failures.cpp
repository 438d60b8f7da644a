#include "replayer/answers/failures.h"

#include "core/interpose/owners.h"

namespace hsarr::replayer {

void Failures::survey(CallKey key, const log::Record& record) {
  if (!record.succeeded()) {
    failing_.insert(key);
    functions_.set(api::index_of(record.entry->function));
  } else {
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
  const auto own = histories_.find({key, interpose::lineage_of_this_thread()});
  if (own == histories_.end()) return std::nullopt;
  History& history = own->second;
  const auto found = history.statuses.find(history.replayed++);
  return found == history.statuses.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace hsarr::replayer
