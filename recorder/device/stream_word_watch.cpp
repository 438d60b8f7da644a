// MemoryWatch's dealings with the words that HIP's streams write and wait for.
//
// The simulator repeats such a write, so it claims nothing, and is no change of a kernel's. Unlike
// a fill's, its destination is never logged: no signal tells of the write, the host may be watching
// for it, and by the time that it is seen to be over the word may have been reset or written again.
// So a later kernel that may write there has to account for the word itself.
#include "recorder/device/memory_watch.h"

namespace hsarr::recorder {

void MemoryWatch::submit_stream_words(Pending& pending, const Submitted& submitted) {
  stream_kernels_.insert(submitted.number);
  for (const code::StreamOperation& write : interpose::words_written_by(pending.work, map_)) {
    const WatchedPtr& watched = watched_at(write.address);
    if (!watched || !watched->region->holds(write.address, write.size())) continue;
    const std::string_view bytes = api::bytes_of(write.value).substr(0, write.size());
    const uint64_t offset = write.address - watched->region->base;
    const ByteRange range{offset, offset + bytes.size()};
    reach_.note_written(*watched->region);
    reach_.find_pointers(bytes, watched->found);
    watched->begin_transfer(submitted.number, range);
    watched->stream_words.add(submitted.number, offset, bytes, submitted.slot);
    watched->early_digest.reset();
    pending.claims.push_back({watched, range});
  }
}

void MemoryWatch::complete_stream_words(uint64_t number) {
  const Pending& pending = pending_.at(number);
  for (const auto& [watched, range] : pending.claims) watched->compare(range, Copies::none);
  for (const auto& [watched, range] : pending.claims) {
    watched->stream_words.remove(number, range);
    watched->end_transfer(range);
  }
}

// Once the device has taken the write, the launch reads what it wrote, as it does the host's
// writes.
void MemoryWatch::note_stream_words_beneath(Pending& kernel, const Reach::Reached& reached) {
  const WatchedPtr& watched = watched_.at(reached.region.get());
  for (const Reach::Write& write : reached.writes) {
    const bool is_sparse = write.density == gpu::Density::sparse;
    for (const StreamWords::Latest& word : watched->stream_words.latest_in(write.range)) {
      if (!is_sparse || !watched->stream_words.is_taken(word))
        kernel.stream_words.push_back({watched, word, is_sparse});
    }
  }
}

// Where the kernel's stores are not known, another value than the stream's may as well be the
// host's, which a replay must not restore.
void MemoryWatch::end_stream_words_beneath(uint64_t number, const Pending& kernel,
                                           std::vector<OwnWord>& own) {
  for (const WordBeneath& word : kernel.stream_words) {
    const StreamWords& words = word.watched->stream_words;
    if (!word.is_sparse) own.push_back({number, {word.watched, word.write.range}});
    if (!word.is_sparse || !words.is_taken(word.write)) continue;
    word.watched->read(word.write.range, [&](uint64_t offset, std::string_view bytes) {
      const auto value = api::load<uint32_t>(bytes);
      if (value == word.write.value || words.explains(offset, value, number)) return;
      note_gap(
          "a word that a stream wrote was then changed by the host or by a kernel, and nothing "
          "shows by which");
    });
  }
}

// A comparison misses a kernel that puts back what the stream has replaced. So these are logged as
// a transfer's destination is, from the one reading that all work which ends together shares.
void MemoryWatch::log_own_words(std::span<const OwnWord> words, std::vector<WatchedPtr>& frozen) {
  for (const auto& [kernel, word] : words) {
    word.watched->freeze(word.range);
    frozen.push_back(word.watched);
    WriteSet set(log::event::Writers{word.watched->region->base, api::bytes_of(kernel)});
    word.watched->absorb(word.range, [&](uint64_t offset, auto bytes) { set.add(offset, bytes); });
  }
}

}  // namespace hsarr::recorder
