#include "replayer/device/overtaken_callbacks.h"

#include <fmt/format.h>

#include "core/interpose/live_work.h"

namespace hsarr::replayer {

uint64_t OvertakenCallbacks::digest_of(const RecordedWrites& writes) const {
  uint64_t digest = 0;
  restorer_.for_each_range(writes, [&](ByteRange run) {
    std::string bytes(run.size(), '\0');
    restorer_.read(*writes.region, run, bytes.data());
    digest = interpose::digest_with(digest, bytes);
  });
  return digest;
}

void OvertakenCallbacks::note_restored(const RecordedWrites& writes) {
  if (!is_on_ || writes.callbacks <= ended_) return;
  early_.try_emplace(&writes);
  // Now, since a callback may be running.
  for (auto& [other, digest] : early_) {
    if (other->region == writes.region && !other->range.within(writes.range).empty())
      digest = digest_of(*other);
  }
}

void OvertakenCallbacks::before_handler() {
  for (auto& [writes, digest] : early_) digest = digest_of(*writes);
}

void OvertakenCallbacks::after_callback() {
  ++ended_;
  for (const auto& [writes, digest] : early_) {
    if (digest == digest_of(*writes)) continue;
    verdicts_.doubt("order",
                    fmt::format("results may be wrong: a kernel may write anywhere in {}, and a "
                                "callback that wrote there before it ended has come after it. "
                                "Record and replay with --exact.",
                                writes->region->name));
  }
  std::erase_if(early_, [&](const auto& entry) { return entry.first->callbacks <= ended_; });
}

}  // namespace hsarr::replayer
