// The one way to read a log: its records, of all threads, in the order in which they started.
//
// Chunks stand in the file in the order in which they were opened, so the reader can merge threads
// while holding about one chunk for each thread that was alive at the time. A log that is cut or
// damaged still yields every whole record; problems() then says what was lost.
#pragma once

#include <map>

#include "core/log/chunk_stream.h"
#include "core/log/header.h"

namespace hsarr::log {

class Reader {
 public:
  // Throws Error if the file is missing, empty, not a log, or too new.
  explicit Reader(const std::string& path);
  ~Reader();

  const Header& header() const { return header_; }

  // Null at the end. Throws Error past a limit of the format.
  const Record* next();
  // Calls that were made beneath the tools are left out unless this asks for them. Many are the
  // program's over again, and none has a number of its own.
  void include_calls_beneath_tools() { includes_all_ = true; }
  double fraction_read() const { return double(stream_.offset()) / double(stream_.file_size()); }

  // These are complete once next() has returned null.
  const std::vector<std::string>& problems() const { return problems_; }
  bool is_damaged() const { return damaged_; }
  const std::map<Hash, Position>& blobs() const { return blobs_; }

 private:
  struct Cursor;
  struct StartsLater;

  const Record* next_of_all();
  std::unique_ptr<Cursor> read_records();
  bool open_cursor(Cursor& cursor);
  bool step(Cursor& cursor);
  void lengthen_current();
  void check_expansion() const;
  void note_damage(Position position, std::string_view detail = {});
  void note_end();

  std::string name_;
  ChunkStream stream_;
  Header header_;
  std::unique_ptr<Cursor> current_;               // has the record that next() last returned
  std::vector<std::unique_ptr<Cursor>> waiting_;  // a heap, by the start of the next record
  std::unique_ptr<Cursor> ahead_;                 // read, but opened later than all of those
  std::unique_ptr<Cursor> spare_;
  size_t held_bytes_ = 0;
  uint64_t blob_bytes_ = 0;
  std::vector<Word> long_form_;  // of the current record, if the log has a short one
  uint64_t lengthened_bytes_ = 0;
  uint64_t calls_ = 0;
  bool includes_all_ = false;
  bool saw_end_chunk_ = false;
  bool cut_ = false;
  bool at_end_ = false;
  bool damaged_ = false;
  std::vector<std::string> problems_;
  std::map<Hash, Position> blobs_;
};

// Reads the header with which `stream` begins, and leaves its message in `message`. Throws Error,
// without the file's name.
Header read_header(ChunkStream& stream, Message& message);

// Whether a file begins as a log does, even a damaged or too new one.
bool is_log(const std::string& path);

// The bytes of the blob at a position that Reader::blobs() gave, or nothing if they are not the
// bytes with that hash. The view is into `message`.
std::optional<std::string_view> read_blob(ChunkStream& stream, Position position, Hash hash,
                                          Message& message);

}  // namespace hsarr::log
