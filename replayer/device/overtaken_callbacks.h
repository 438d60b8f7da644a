// Notices a callback that writes over its own writes, which a held kernel has restored too early.
//
// A change in a wide claim may be a callback's. That callback usually runs before the kernel is let
// go, but HIP can make it wait for the kernel, which it had no need to in the recording. That is
// mostly harmless, so it counts only if such a callback then changes what was restored. Callbacks
// are told apart only by their count, so among threads nothing is noticed.
#pragma once

#include "replayer/device/restorer.h"

namespace hsarr::replayer {

// Its user serialises all calls.
class OvertakenCallbacks {
 public:
  OvertakenCallbacks(const DeviceLog& log, Restorer& restorer, Verdicts& verdicts)
      : is_on_(!log.is_threaded()), restorer_(restorer), verdicts_(verdicts) {}

  void note_restored(const RecordedWrites& writes);
  void before_handler();
  void after_callback();
  void clear() { early_.clear(); }

 private:
  uint64_t digest_of(const RecordedWrites& writes) const;

  bool is_on_;
  Restorer& restorer_;
  Verdicts& verdicts_;
  uint64_t ended_ = 0;
  std::map<const RecordedWrites*, uint64_t> early_;  // with what is in their place
};

}  // namespace hsarr::replayer
