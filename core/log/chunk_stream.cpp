#include "core/log/chunk_stream.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace hsarr::log {
namespace {

constexpr uint32_t kFrameMagic = ZSTD_MAGICNUMBER;
constexpr size_t kMaxSegments = 512;  // Cap'n Proto's own limit

}  // namespace

ChunkStream::ChunkStream(const std::string& path)
    : file_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (file_ < 0) throw Error(std::string(std::strerror(errno)) + ". Check the path");
  struct stat status {};
  if (fstat(file_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(file_);
    throw Error("it is not a regular file. Give the file that `hsarr record -o` wrote");
  }
  file_size_ = status.st_size;
  std::array<uint32_t, 2> start{};
  read_file(start.data(), sizeof start, 0);
  const bool may_be_raw = start[0] < kMaxSegments && start[1] != 0;
  ends_as_finished_ = !may_be_raw && ends_with_a_small_frame();
  if (start[0] == kFrameMagic || ends_as_finished_) {
    decoder_ = ZSTD_createDCtx();
    buffer_.resize(ZSTD_DStreamInSize());
  }
}

ChunkStream::~ChunkStream() {
  ZSTD_freeDCtx(decoder_);
  close(file_);
}

ChunkStream::Result ChunkStream::next(Message& message) {
  message.position = inside_frame_ ? frame_ : Position{offset_};
  try {
    const Result result = read_message(message);
    // A damaged length can make a frame seem to run past the end of a file that is whole.
    const bool ran_out = result == Result::cut || (result == Result::message && message.is_cut());
    if (ran_out && ends_as_finished_) throw Damage();
    return result;
  } catch (const Damage& damage) {
    // A raw log has nothing by which to find the next message.
    if (is_compressed()) {
      find_frame_after(message.position.offset);
    } else {
      offset_ = file_size_;
    }
    return damage.result;
  }
}

ChunkStream::Result ChunkStream::read_message(Message& message) {
  // The segment table: the number of segments less one, then each one's size, padded to a word.
  std::array<uint32_t, kMaxSegments + 2> table;  // NOLINT(*-member-init): filled as far as read
  const size_t first = read(table.data(), sizeof(Word));
  if (first < sizeof(Word)) return first == 0 && !inside_frame_ ? Result::end : Result::cut;
  if (table[0] >= kMaxSegments) throw Damage();
  const size_t table_words = (table[0] + 3) / 2;
  const size_t more = (table_words - 1) * sizeof(Word);
  if (read(&table[2], more) < more) return Result::cut;

  size_t words = table_words;
  for (size_t i = 0; i <= table[0]; ++i) words += table[1 + i];
  if (words == table_words) throw Damage();
  if (words > kMaxChunkBytes / sizeof(Word)) throw Damage{Result::too_large};
  // Room that is made for a message costs time, even if its bytes never come.
  if (is_compressed()) decompressed_bytes_ += words * sizeof(Word);
  message.words.resize(words);
  std::memcpy(message.words.data(), table.data(), table_words * sizeof(Word));
  const size_t body = read(&message.words[table_words], (words - table_words) * sizeof(Word));
  message.whole_words = table_words + body / sizeof(Word);
  std::fill_n(message.words.data() + message.whole_words, words - message.whole_words, 0);

  // If the frame ends here, this checks its sum before anyone sees the message.
  if (inside_frame_) decompress(nullptr, 0);
  if (inside_frame_ && ends_as_finished_) throw Damage();
  return Result::message;
}

void ChunkStream::seek(Position position) {
  restart_at(position.offset);
  try {
    std::array<char, 4096> skipped{};
    for (uint64_t left = position.skip; left > 0;) {
      const size_t got = read(skipped.data(), std::min<uint64_t>(left, skipped.size()));
      left = got == 0 ? 0 : left - got;
    }
  } catch (const Damage&) {
    restart_at(file_size_);
  }
}

size_t ChunkStream::read(void* to, size_t size) {
  if (size == 0) return 0;
  if (is_compressed()) return decompress(to, size);
  const size_t got = read_file(to, size, offset_);
  offset_ += got;
  return got;
}

size_t ChunkStream::read_file(void* to, size_t size, uint64_t offset) const {
  size_t done = 0;
  while (done < size) {
    const ssize_t got =
        pread(file_, static_cast<char*>(to) + done, size - done, static_cast<off_t>(offset + done));
    if (got == 0 || (got < 0 && errno != EINTR)) break;
    if (got > 0) done += got;
  }
  return done;
}

bool ChunkStream::refill() {
  if (unused_.empty())
    unused_ = {buffer_.data(), read_file(buffer_.data(), buffer_.size(), offset_)};
  return !unused_.empty();
}

size_t ChunkStream::decompress(void* to, size_t size) {
  ZSTD_outBuffer out{to, size, 0};
  for (bool progress = true; progress && (out.pos < size || (size == 0 && inside_frame_));) {
    if (!refill() && !inside_frame_) break;
    if (!inside_frame_) frame_ = {offset_};
    ZSTD_inBuffer in{unused_.data(), unused_.size(), 0};
    const size_t before = out.pos;
    const size_t wanted = ZSTD_decompressStream(decoder_, &out, &in);
    if (ZSTD_isError(wanted) != 0) throw Damage();
    unused_.remove_prefix(in.pos);
    offset_ += in.pos;
    frame_.skip += out.pos - before;
    inside_frame_ = wanted != 0;
    progress = in.pos > 0 || out.pos > before;
  }
  return out.pos;
}

void ChunkStream::restart_at(uint64_t offset) {
  offset_ = offset;
  unused_ = {};
  inside_frame_ = false;
  if (decoder_) ZSTD_DCtx_reset(decoder_, ZSTD_reset_session_only);
}

void ChunkStream::find_frame_after(uint64_t offset) {
  const std::string_view magic = api::bytes_of(kFrameMagic);
  restart_at(offset + 1);
  while (refill() && unused_.size() >= magic.size()) {
    const size_t found = unused_.find(magic);
    if (found != std::string_view::npos) return restart_at(offset_ + found);
    restart_at(offset_ + unused_.size() - (magic.size() - 1));
  }
  restart_at(file_size_);
}

bool ChunkStream::ends_with_a_small_frame() const {
  std::array<char, 64> bytes{};
  const uint64_t from = std::max<uint64_t>(1, file_size_ - std::min(file_size_, bytes.size()));
  std::string_view tail(bytes.data(), read_file(bytes.data(), bytes.size(), from));
  tail.remove_prefix(std::min(tail.rfind(api::bytes_of(kFrameMagic)), tail.size()));
  return !tail.empty() && ZSTD_findFrameCompressedSize(tail.data(), tail.size()) == tail.size();
}

std::vector<Position> ChunkStream::last_frames() {
  constexpr size_t kFew = 4;
  std::vector<Position> frames;
  if (!ends_as_finished_) return frames;
  const std::string_view magic = api::bytes_of(kFrameMagic);
  const uint64_t lowest = file_size_ - std::min(file_size_, kMaxHeaderBytes);
  for (uint64_t end = file_size_; end >= lowest + magic.size() && frames.size() < kFew;) {
    const uint64_t from = end - std::min<uint64_t>(end, buffer_.size());
    const std::string_view bytes(buffer_.data(), read_file(buffer_.data(), end - from, from));
    const size_t found = bytes.rfind(magic);
    if (found != std::string_view::npos) frames.push_back({from + found});
    end = from + (found == std::string_view::npos ? magic.size() - 1 : found);
  }
  restart_at(file_size_);
  return frames;
}

}  // namespace hsarr::log
