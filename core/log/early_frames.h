// Compresses the records of a raw log while its process still runs, so that little is left to do
// when it ends.
//
// Records are completed in place, so a chunk is taken only when its thread has gone on to a later
// one and every call in it is over. Other chunks may stay open to the end, and a finished log keeps
// their order. So the frames wait in a file of their own until finish() comes to them.
//
// Where no core is free, this takes time from the program. One that runs ahead of its work loses
// little by that. One that keeps waiting loses it all, which is more than finish() needs on several
// cores. So its chunks are then left alone.
#pragma once

#include <kj/filesystem.h>

#include <map>
#include <optional>

#include "core/log/frame_writer.h"

namespace hsarr::log {

// It only saves time. After any error it does no more, and leaves finish() to name the cause.
class EarlyFrames {
 public:
  // The log need not exist yet.
  EarlyFrames(std::string raw_path, bool (*is_a_core_free)())
      : raw_path_(std::move(raw_path)), is_a_core_free_(is_a_core_free) {}

  // Looks at the log's next chunk, which takes a few milliseconds at most. False if there is none.
  bool advance();

  struct Frame {
    kj::Array<kj::byte> bytes;
    uint64_t chunk_end;  // in the raw log
  };
  // Of the chunk at this place in the raw log. Throws kj::Exception.
  std::optional<Frame> find(uint64_t chunk_begin) const;

 private:
  struct Part {
    uint64_t begin = 0;
    uint64_t size = 0;
  };

  bool open();
  std::optional<Part> next_chunk() const;
  void compress_if_over(Part chunk);

  std::string raw_path_;
  bool (*is_a_core_free_)();
  kj::Own<const kj::ReadableFile> raw_;
  kj::Own<const kj::File> frames_;
  kj::Array<const kj::byte> header_;  // mapped, since the recorder keeps it up to date
  bool has_failed_ = false;
  uint64_t looked_at_ = 0;
  std::map<uint32_t, Part> latest_;  // by thread, if it is worth compressing
  // Each chunk's end and its frame, by its start.
  std::map<uint64_t, std::pair<uint64_t, Part>> kept_;
  uint64_t frames_size_ = 0;
  FrameEncoder encoder_;
};

}  // namespace hsarr::log
