#include "core/log/early_frames.h"

#include <fcntl.h>

#include "core/log/entries.h"

namespace hsarr::log {
namespace {

std::span<const Word> words_in(const kj::Array<const kj::byte>& bytes) {
  return {reinterpret_cast<const Word*>(bytes.begin()), bytes.size() / sizeof(Word)};
}

bool has_call_in_progress(const RecordLists& lists) {
  for (size_t i = 0; i < lists.count; ++i) {
    const uint8_t flags = __atomic_load_n(&lists[i].flags, __ATOMIC_ACQUIRE);
    if (flags != 0 && (flags & (RawRecord::kReturned | RawRecord::kThrew)) == 0) return true;
  }
  return false;
}

// Its first records stand for all.
bool keeps_waiting(const RecordLists& lists) {
  constexpr size_t kSample = 500;
  constexpr size_t kManyWaits = 5;
  size_t waits = 0;
  for (size_t i = 0; i < std::min(lists.count, kSample); ++i) {
    const uint16_t entry = lists[i].entry;
    if (entry >= api::kFunctionCount) continue;  // an event
    if (api::info(static_cast<api::Function>(entry)).does(api::Effect::waits)) ++waits;
  }
  return waits >= kManyWaits;
}

}  // namespace

bool EarlyFrames::open() {
  kj::AutoCloseFd raw(::open(raw_path_.c_str(), O_RDONLY | O_CLOEXEC));
  if (raw.get() < 0) return false;
  raw_ = kj::newDiskReadableFile(std::move(raw));
  int frames = -1;
  KJ_SYSCALL(frames = ::open((raw_path_ + ".frames").c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
                             0600));
  frames_ = kj::newDiskFile(kj::AutoCloseFd(frames));
  return true;
}

// The file's last chunk may be half written, and may yet be taken back, until the header counts it.
std::optional<EarlyFrames::Part> EarlyFrames::next_chunk() const {
  const uint64_t length = header_ == nullptr
                              ? std::max<uint64_t>(raw_->stat().size, 1) - 1
                              : ChunkReader(words_in(header_)).root().getHeader().getLength();
  std::array<capnp::word, 256> table{};
  if (length < looked_at_ + sizeof table) return std::nullopt;
  raw_->read(looked_at_, kj::arrayPtr(table.data(), table.size()).asBytes());
  const uint64_t size =
      capnp::expectedSizeInWordsFromPrefix({table.data(), table.size()}) * sizeof(Word);
  return looked_at_ + size <= length ? std::optional(Part{looked_at_, size}) : std::nullopt;
}

void EarlyFrames::compress_if_over(Part chunk) {
  const kj::Array<const kj::byte> bytes = raw_->mmap(chunk.begin, chunk.size);
  const RecordLists lists(ChunkReader(words_in(bytes)).root().getRecords());
  if (!lists.is_nearly_full() || (keeps_waiting(lists) && !is_a_core_free_()) ||
      has_call_in_progress(lists)) {
    return;
  }
  const std::string_view frame = encoder_.encode(words_in(bytes), FrameEncoder::Contents::records);
  frames_->write(frames_size_, data_of(frame));
  kept_[chunk.begin] = {chunk.begin + chunk.size, {frames_size_, frame.size()}};
  frames_size_ += frame.size();
}

bool EarlyFrames::advance() try {
  if (has_failed_ || (raw_.get() == nullptr && !open())) return false;
  const std::optional<Part> next = next_chunk();
  if (!next) return false;
  looked_at_ += next->size;
  kj::Array<const kj::byte> bytes = raw_->mmap(next->begin, next->size);
  if (next->begin == 0) {
    header_ = std::move(bytes);
    return true;
  }
  ChunkReader chunk(words_in(bytes));
  if (!chunk.root().isRecords()) return true;
  const schema::Records::Reader records = chunk.root().getRecords();
  if (const auto earlier = latest_.extract(records.getThread())) compress_if_over(earlier.mapped());
  if (records.getRecords().size() > RecordLists::kFewRecords) latest_[records.getThread()] = *next;
  return true;
} catch (const std::exception&) {
  has_failed_ = true;
  return false;
}

std::optional<EarlyFrames::Frame> EarlyFrames::find(uint64_t chunk_begin) const {
  const auto found = kept_.find(chunk_begin);
  if (found == kept_.end()) return std::nullopt;
  const auto [chunk_end, place] = found->second;
  Frame frame{kj::heapArray<kj::byte>(place.size), chunk_end};
  if (frames_->read(place.begin, frame.bytes) != place.size) return std::nullopt;
  return frame;
}

}  // namespace hsarr::log
