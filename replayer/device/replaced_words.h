// Notices, afterwards, a change that was the host's and should not have been restored.
//
// The host may change a word and set it back with no look in between. The held kernel then restores
// the value in between, and nothing shows that this is wrong. But a later change of that word says
// that it had gone back to its old value. Had the first change been a kernel's, the program would
// have set the word back after it was restored. If it has not, it had done so already.
#pragma once

#include <bitset>

#include "replayer/device/pages.h"
#include "replayer/device/restorer.h"

namespace hsarr::replayer {

// Its user serialises all calls. Offsets count from the recorded region's base.
class ReplacedWords {
 public:
  // Before a change that may be the host's is restored, while there is room.
  void remember(const Restorer::Run& run);
  // Work is known to have overwritten them.
  void forget(ByteRange range);
  // A stream writes them, so their changes leave out steps.
  void exempt(ByteRange range) { exempt_.add(range); }
  void note_seen(uint64_t page, const Page& live);

  // The offset of a word that has never gone back to what was replaced, as this later change says
  // that it did.
  std::optional<uint64_t> find_not_set_back(const Restorer::Run& run) const;

 private:
  struct Replaced {
    Page values{};
    std::bitset<kPageBytes / kWordBytes> words;  // that have not been seen with those since
  };

  std::map<uint64_t, Replaced> pages_;
  ByteSet exempt_;
};

}  // namespace hsarr::replayer
