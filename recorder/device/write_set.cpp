#include "recorder/device/write_set.h"

#include <utility>

namespace hsarr::recorder {
namespace {

// A blob costs a write and a frame of its own, so small data stays in its record.
constexpr size_t kLargestInline = 512;

std::string stored(log::LogFile& file, std::string_view bytes) {
  if (bytes.size() <= kLargestInline) return log::kInline + std::string(bytes);
  return log::kInBlob + std::string(api::bytes_of(file.add_blob(bytes)));
}

}  // namespace

void WriteSet::add(uint64_t offset, std::string_view bytes, std::string_view before) {
  if (before.empty() != flipped_.empty()) flush();
  while (!bytes.empty()) {
    if (offset < start_ || offset - start_ >= log::kBlobBytes || bytes_.size() == log::kBlobBytes ||
        runs_.size() == log::kBlobBytes / sizeof(log::Run)) {
      flush();
    }
    if (runs_.empty()) start_ = offset;
    const auto at = static_cast<uint32_t>(offset - start_);
    const auto size = static_cast<uint32_t>(
        std::min(bytes.size(), log::kBlobBytes - std::max<size_t>(at, bytes_.size())));
    if (runs_.empty() || runs_.back().offset + runs_.back().size != at) runs_.push_back({at, 0});
    runs_.back().size += size;
    bytes_ += bytes.substr(0, size);
    for (size_t i = 0; i < size && !before.empty(); ++i) flipped_ += char(bytes[i] ^ before[i]);
    before.remove_prefix(std::min<size_t>(size, before.size()));
    bytes.remove_prefix(size);
    offset += size;
  }
}

void WriteSet::flush() {
  ThreadRecording* thread = this_thread_recording();
  if (runs_.empty() || !thread) return;
  log::ThreadWriter& writer = thread->writer;
  if (!std::exchange(is_announced_, true)) {
    std::visit([&](const auto& heading) { writer.add_event(heading); }, heading_);
  }
  writer.add_detail(log::event::Write{start_, stored(writer.file(), log::bytes_of_all(runs_)),
                                      stored(writer.file(), bytes_)});
  if (!flipped_.empty()) writer.add_detail(log::event::Flipped{stored(writer.file(), flipped_)});
  runs_.clear();
  flipped_.clear();
  bytes_.clear();
}

}  // namespace hsarr::recorder
