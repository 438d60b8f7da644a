// The first chunk of a log, in which it describes itself.
#pragma once

#include <hsarr/api/release.h>

#include <memory>

#include "core/log/record.h"
#include "core/machine/machine.h"

namespace hsarr::log {

constexpr uint32_t kFormatVersion = 3;

// hsarr.capnp explains the fields.
struct Header {
  uint32_t format_version = kFormatVersion;
  uint64_t length = 0;
  int write_error = 0;
  bool exited = false;
  bool finished = false;
  uint64_t start_time = 0;
  std::string writer;
  std::string runtime;
  std::string program;
  std::vector<std::string> environment;
  uint64_t recording = 0;
  uint64_t command_hash = 0;
  int32_t rank = -1;
  std::string forks;
  bool has_work = false;
  bool has_loose_threads = false;
  bool exact = false;
  bool emulated = false;
  std::optional<api::Release> release;  // none if the log names none that this build knows
  std::shared_ptr<const machine::Machine> machine;  // null if the snapshot failed

  std::vector<Entry> entries;
  std::shared_ptr<void> entry_names;  // what the views in `entries` point into
};

// Throws Error if the log has none.
const machine::Machine& machine_of(const Header& header, const std::string& path);

// A whole message. The format version, writer and entries are this build's.
std::vector<Word> encode_header(const Header& header);

// Nothing if the message is no log's header. Throws Error if the log is too new or contradicts
// itself.
std::optional<Header> decode_header(std::span<const Word> message);

}  // namespace hsarr::log
