// The raw log that one process is writing.
//
// Each chunk is appended whole and valid with write(), and only then mapped and filled in place.
// So the file is readable whenever the process dies, and a full disk is an error from write()
// or close(), and never a SIGBUS. No descriptor stays open: a program can neither see one, nor
// close it and have us write into a file of its own.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <set>

#include "core/base/own_mutex.h"
#include "core/log/clock.h"
#include "core/log/header.h"

namespace hsarr::log {

// Part of the file, mapped for writing. A forked child does not inherit it.
class Mapping {
 public:
  Mapping(int file, uint64_t offset, size_t size);
  ~Mapping();
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  char* data() const { return data_; }  // null if it could not be mapped

 private:
  char* data_ = nullptr;
  size_t lead_;  // bytes between the page boundary and `data_`
  size_t size_;
};

struct OpenChunk {
  std::unique_ptr<Mapping> mapping;
  std::span<RawRecord> records;
  std::span<Word> words;
  uint64_t opened = 0;
};

// What a thread asks of its next chunk.
struct ChunkRequest {
  size_t bytes;             // a power of two, which the chunk may miss by half either way
  size_t words_per_record;  // how the two lists share those
  size_t extra_words;
};

class LogFile {
 public:
  // Creates `path`, or the first of `path.1`, `path.2`... that does not exist. Throws Error.
  LogFile(const std::string& path, Header header);
  ~LogFile();

  const std::string& path() const { return path_; }
  const Clock& clock() const { return clock_; }
  // A lone thread's readings need no order among those of others.
  uint64_t now() const {
    return has_several_threads_.load(std::memory_order_relaxed) ? clock_.now() : clock_.about_now();
  }

  // After a failed write, which is reported once and marked in the log, nothing more is stored.
  bool stopped() const { return stopped_.load(std::memory_order_relaxed); }

  // Has no mapping if the log has stopped.
  OpenChunk open_chunk(uint32_t thread, const std::string& lineage, ChunkRequest request);

  // Stores up to kBlobBytes, unless the log already has them.
  Hash add_blob(std::string_view bytes);

  void mark_exited();
  void mark_work();
  void mark_loose_threads();
  bool has_loose_threads() const { return has_loose_threads_.load(std::memory_order_relaxed); }

 private:
  // Maps what it appended, if `mapping` is given. The lock is held.
  bool append(std::string_view bytes, std::unique_ptr<Mapping>* mapping);
  // These two return an errno, or 0.
  int append_and_close(int file, std::string_view bytes, std::unique_ptr<Mapping>* mapping);
  int try_append(int file, std::string_view bytes, std::unique_ptr<Mapping>* mapping);

  struct MappedHeader;

  std::string path_;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  Clock clock_;
  std::atomic<bool> stopped_ = false;
  std::atomic<bool> has_several_threads_ = false;
  std::atomic<bool> has_loose_threads_ = false;

  OwnMutex lock_;
  uint64_t length_ = 0;
  std::optional<uint32_t> latest_thread_;
  std::unique_ptr<MappedHeader> header_;
  // All zeros between uses. Most of it is never touched, so the kernel copies from one page.
  std::unique_ptr<Word, decltype(&std::free)> blank_{nullptr, std::free};
  size_t blank_words_ = 0;
  std::set<Hash> blobs_;
};

}  // namespace hsarr::log
