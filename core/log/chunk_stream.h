// Splits a log file, raw or compressed, into its messages, holding one at a time.
//
// A finished log has one zstd frame, with a checksum, for each chunk. After a damaged frame the
// stream looks for the next one, so damage costs only the chunk that it touches.
#pragma once

#include <sys/mman.h>

#include <memory>
#include <vector>

#include "core/log/limits.h"
#include "core/log/record.h"

struct ZSTD_DCtx_s;

namespace hsarr::log {

// Where a message starts: a place in the file, and how much of the frame there comes first.
struct Position {
  uint64_t offset = 0;
  uint64_t skip = 0;
};

// Some processors take four times as long to copy from a file to where malloc puts a large block.
// And the largest chunks fill a huge page, which saves 511 faults.
template <class T>
struct CacheAligned {
  using value_type = T;
  static constexpr size_t kHugePage = 2 << 20;

  static bool is_huge(size_t count) { return count * sizeof(T) >= kHugePage; }
  static std::align_val_t alignment(size_t count) {
    return std::align_val_t{is_huge(count) ? kHugePage : 64};
  }
  static T* allocate(size_t count) {
    void* const block = operator new(count * sizeof(T), alignment(count));
    if (is_huge(count)) madvise(block, kHugePage, MADV_HUGEPAGE);
    return static_cast<T*>(block);
  }
  static void deallocate(T* block, size_t count) { operator delete(block, alignment(count)); }
  bool operator==(const CacheAligned&) const = default;
};
using MessageWords = std::vector<Word, CacheAligned<Word>>;

struct Message {
  MessageWords words;
  size_t whole_words = 0;  // fewer than `words` if the file ends here; the rest are zeros
  Position position;

  bool is_cut() const { return whole_words < words.size(); }
};

class ChunkStream {
 public:
  enum class Result {
    message,
    end,
    cut,        // the file ends where no message does
    damaged,    // at message.position; reading may go on
    too_large,  // the same, but the message claims more than kMaxChunkBytes
  };

  // Throws Error if the file cannot be opened.
  explicit ChunkStream(const std::string& path);
  ~ChunkStream();
  ChunkStream(const ChunkStream&) = delete;
  ChunkStream& operator=(const ChunkStream&) = delete;

  uint64_t file_size() const { return file_size_; }
  uint64_t offset() const { return offset_; }
  bool is_compressed() const { return decoder_ != nullptr; }

  // Reuses the memory of `message`.
  Result next(Message& message);
  void seek(Position position);

  uint64_t decompressed_bytes() const { return decompressed_bytes_; }
  // Where a finished log's last few frames seem to start, the last first. Seek afterwards.
  std::vector<Position> last_frames();

 private:
  struct Damage {
    Result result = Result::damaged;
  };

  Result read_message(Message& message);
  size_t read(void* to, size_t size);
  size_t read_file(void* to, size_t size, uint64_t offset) const;
  size_t decompress(void* to, size_t size);
  bool refill();
  void restart_at(uint64_t offset);
  void find_frame_after(uint64_t offset);
  bool ends_with_a_small_frame() const;

  int file_;
  uint64_t file_size_ = 0;
  // Then the file is not cut, and each frame holds one message. Someone else's zstd makes one
  // frame.
  bool ends_as_finished_ = false;
  uint64_t offset_ = 0;  // of the next byte that has not been used

  ZSTD_DCtx_s* decoder_ = nullptr;
  std::vector<char> buffer_;
  std::string_view unused_;  // within buffer_
  Position frame_;
  bool inside_frame_ = false;
  uint64_t decompressed_bytes_ = 0;
};

}  // namespace hsarr::log
