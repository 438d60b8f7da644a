#include "replayer/device/moved_pointers.h"

#include <fmt/format.h>

#include "core/interpose/live_work.h"
#include "core/model/pointer_words.h"

namespace hsarr::replayer {

void MovedPointers::note_transfer(const RecordedWork& recorded, const code::Transfer& live) {
  const auto is_on_host = [](const RecordedPointer& end) {
    return !end.inside || end.inside->is_on_host();
  };
  // The recorder takes no digest of a source that holds such an address.
  if (live.is_fill() || !recorded.input_digests.empty() || recorded.source_has_no_addresses ||
      !is_on_host(recorded.from) || is_on_host(recorded.to) || map_.regions().locks().empty()) {
    return;
  }
  interpose::digest_of(live.from, live.extent, map_, [&](std::string_view bytes) {
    for (size_t at = 0; at + sizeof(Word) <= bytes.size(); at += sizeof(Word)) {
      const auto word = api::load<Word>(bytes.substr(at));
      if (!model::may_be_an_address(word) || model::is_in_a_ramp(bytes, at)) continue;
      const model::RegionPtr& region = map_.regions().find(word);
      if (!region || region->kind() != model::RegionKind::locked) continue;
      pairs_.use_lock(region);
      if (uploaded_.size() < kMostUploaded) uploaded_.insert(word);
    }
  });
}

void MovedPointers::translate(std::span<char> bytes) {
  const AddressMap<Pairing>& displaced = pairs_.displaced();
  if (displaced.empty()) return;
  const uint64_t lowest = displaced.begin()->first;
  const auto* last = displaced.at_or_before(UINT64_MAX);
  const uint64_t range = last->base + last->size - lowest;
  for (size_t at = -api::to_word(bytes.data()) % sizeof(Word); at + sizeof(Word) <= bytes.size();
       at += sizeof(Word)) {
    const auto word = api::load<Word>({&bytes[at], sizeof(Word)});
    if (word - lowest >= range) continue;
    const auto* holder = displaced.holding(word);
    if (!holder || map_.regions().find(word) ||
        model::is_in_a_ramp({bytes.data(), bytes.size()}, at))
      continue;
    const Pairing& pairing = holder->value;
    const std::optional<uint64_t> offset = pairing.live_offset(word - pairing.recorded->base);
    if (offset) api::bytes_of(pairing.live->base + *offset).copy(&bytes[at], sizeof(Word));
    if (offset && uploaded_.contains(pairing.live->base + *offset)) continue;
    verdicts_.doubt(
        "translated",
        fmt::format("restored data has a word that points into {}, which lies elsewhere in this "
                    "run, so it was translated. If it was a number and not a pointer, results are "
                    "wrong.",
                    pairing.recorded->name));
  }
}

}  // namespace hsarr::replayer
