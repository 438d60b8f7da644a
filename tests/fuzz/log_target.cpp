#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/analysis/work/call_text.h"
#include "core/machine/load.h"
#include "replayer/indexed_log.h"
#include "tests/fuzz/targets.h"

namespace hsarr::fuzz {
namespace {

const std::string& path_of_file_with(std::string_view bytes) {
  static const int kFile = memfd_create("log", MFD_CLOEXEC);
  static const std::string kPath = fmt::format("/proc/self/fd/{}", kFile);
  expect(pwrite(kFile, bytes.data(), bytes.size(), 0) == std::ssize(bytes) &&
             ftruncate(kFile, std::ssize(bytes)) == 0,
         "there is a file");
  return kPath;
}

void print_every_record(log::Reader& reader, const std::string& path) {
  analysis::Names names;
  for (uint64_t calls = 0; const log::Record* record = reader.next();) {
    expect(record->args.size() == record->info().param_count, "a record has its arguments");
    calls += record->is_call() ? 1 : 0;
    expect(record->number == calls, "calls are numbered in order");
    calls += record->repeat - 1;
    names.advance(*record);
    const std::string line = analysis::describe_call(*record, names);
    expect(api::printable(line) == line, "a record is safe to print");
    for (const model::RungPacket& packet : record->packets())
      analysis::describe_packet(packet, names);
  }
  log::ChunkStream stream(path);
  log::Message message;
  for (const auto& [hash, position] : reader.blobs())
    log::read_blob(stream, position, hash, message);
}

// Returns whether the bytes begin as a log does.
bool read_as_dump_and_replay_do(std::string_view bytes) {
  const std::string& path = path_of_file_with(bytes);
  bool has_header = false;
  try {
    has_header = log::ChunkStream(path).is_compressed();
    log::Reader reader(path);
    has_header = true;
    print_every_record(reader, path);
    const replayer::IndexedLog indexed(path);
  } catch (const log::Error& refusal) {
    expect(api::printable(refusal.what()) == refusal.what(), "a refusal is safe to print");
  }
  return has_header;
}

}  // namespace

// An input that is no log is taken for the chunks after a header, so that it can be small.
void log_file(std::string_view input) {
  static const std::string kHeader(log::bytes_of_all(log::encode_header(
      {.machine = std::make_shared<machine::Machine>(machine::load_machine("cpu-only"))})));
  if (!read_as_dump_and_replay_do(input)) read_as_dump_and_replay_do(kHeader + std::string(input));
}

}  // namespace hsarr::fuzz
