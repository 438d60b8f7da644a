#include "core/log/rewriter.h"

#include <algorithm>
#include <utility>

#include "core/log/frame_writer.h"

namespace hsarr::log {

Rewriter::Rewriter(const std::string& path, const Header& header) {
  capnp::MallocMessageBuilder message;
  message.setRoot(ChunkReader(encode_header(header)).root());
  auto fields = message.getRoot<schema::Chunk>().getHeader();
  fields.setExited(header.exited);
  fields.setHasWork(header.has_work);
  fields.setHasLooseThreads(header.has_loose_threads);
  fields.setWriteError(header.write_error);
  out_ = std::make_unique<FrameWriter>(path, message);
}

Rewriter::~Rewriter() = default;

bool Rewriter::add(const Record& record, std::span<const ChangedPiece> changes) {
  constexpr size_t kStretchBytes = 1 << 20;
  const Entry& entry = *record.entry;
  if (entry.function == api::Function::count && entry.event == Event::count) return false;
  Stretch& stretch = stretches_[record.thread];
  if (stretch.records.empty()) {
    stretch = {std::string(record.lineage), record.start, record.start, stretches_.size()};
  }
  const size_t first_word = stretch.words.size();
  stretch.words.insert(stretch.words.end(), record.args.begin(), record.args.end());
  // Piece by piece, since the room that a call did not use may hold anything.
  for (std::span<const Word> rest = record.pieces; !rest.empty() && rest[0] != 0;) {
    const auto piece = static_cast<Piece>(rest[0]);
    const size_t size = rest[0] >> 32;
    if (words_for_piece(size) > rest.size()) break;
    const auto change = std::ranges::find(changes, piece, &ChangedPiece::piece);
    append_piece(
        stretch.words, piece,
        change != changes.end() ? change->bytes : view_of(rest.subspan(1)).substr(0, size));
    rest = rest.subspan(words_for_piece(size));
  }
  const auto word_count = static_cast<uint32_t>(stretch.words.size() - first_word);
  stretch.records.push_back(
      {record.flags, record.depth,
       entry.event == Event::count ? entry_of(entry.function) : entry_of(entry.event), word_count,
       record.start - std::exchange(stretch.latest_start, record.start), record.end - record.start,
       record.result});
  held_bytes_ += sizeof(RawRecord) + word_count * sizeof(Word);
  if (held_bytes_ >= kStretchBytes) flush();
  return true;
}

void Rewriter::flush() {
  std::vector<uint32_t> threads(stretches_.size());
  for (const auto& [thread, stretch] : stretches_) threads[stretch.rank - 1] = thread;
  for (const uint32_t thread : threads) {
    const Stretch& stretch = stretches_[thread];
    out_->add_records({thread, stretch.lineage, stretch.opened}, stretch.records, stretch.words);
  }
  stretches_.clear();
  held_bytes_ = 0;
}

Hash Rewriter::add_blob(std::string_view bytes) {
  const Hash hash = hash_of(bytes);
  if (!blobs_.insert(hash).second) return hash;
  out_->add(encode_blob(hash, bytes));
  return hash;
}

void Rewriter::finish() {
  flush();
  out_->finish();
}

}  // namespace hsarr::log
