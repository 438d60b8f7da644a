#include "recorder/device/shadow.h"

#include "core/log/record.h"

namespace hsarr::recorder {
namespace {

constexpr size_t kWord = 4;

uint64_t hash_of_page(std::string_view bytes) { return log::hash_of(bytes).low | 1; }

void show_changed_words(uint64_t offset, std::string_view now, std::string_view before,
                        const Shadow::Visitor& changed) {
  const auto differs = [&](size_t at) {
    return api::load<uint32_t>(before.substr(at)) != api::load<uint32_t>(now.substr(at));
  };
  for (size_t at = 0; at < now.size(); at += kWord) {
    if (!differs(at)) continue;
    const size_t first = at;
    while (at + kWord < now.size() && differs(at + kWord)) at += kWord;
    changed(offset + first, now.substr(first, at + kWord - first),
            before.substr(first, at + kWord - first));
  }
}

}  // namespace

// The device may still be writing, so a page that differs is read once more, and that reading is
// both remembered and shown.
void Shadow::look_at_page(uint64_t offset, std::string_view live, bool wants_copy,
                          const Visitor& changed) {
  Page reading;
  const std::string_view now(reading.data(), live.size());
  if (const auto copy = copies_.find(offset); copy != copies_.end()) {
    const std::string_view before(copy->second.data(), live.size());
    if (live == before) return;
    live.copy(reading.data(), live.size());
    stale_.count({offset, offset + kPageBytes}) != 0
        ? changed(offset, now, {})
        : show_changed_words(offset, now, before, changed);
    now.copy(copy->second.data(), now.size());
    return;
  }
  const bool copies = wants_copy && budget_ >= kPageBytes;
  if (!copies) hashes_.resize((region_.size() + kPageBytes - 1) / kPageBytes);
  const uint64_t known = hashes_.empty() ? 0 : hashes_[offset / kPageBytes];
  if (!copies && known != 0 && hash_of_page(live) == known) return;
  live.copy(reading.data(), live.size());
  const uint64_t hash = hash_of_page(now);
  if (hash != known) changed(offset, now, {});
  if (copies) {
    now.copy(copies_[offset].data(), now.size());
    budget_ -= kPageBytes;
  } else {
    hashes_[offset / kPageBytes] = hash;
  }
}

bool Shadow::look(ByteRange range, bool wants_copies, const Visitor& changed) {
  constexpr uint64_t kStride = 16 * kPageBytes;
  range = range.rounded_to(kPageBytes).within({0, region_.size()});
  std::string buffer;
  for (uint64_t start = range.begin; start < range.end; start += kStride) {
    const auto bytes =
        interpose::DeviceMap::view(region_, start, std::min(kStride, range.end - start), buffer);
    if (!bytes) return false;
    for (size_t at = 0; at < bytes->size(); at += kPageBytes)
      look_at_page(start + at, bytes->substr(at, kPageBytes), wants_copies, changed);
  }
  if (!stale_.empty()) stale_.remove(range.rounded_to(kPageBytes));
  return true;
}

void Shadow::store(uint64_t offset, std::string_view bytes) {
  for (size_t size = 0; !bytes.empty(); offset += size, bytes.remove_prefix(size)) {
    const uint64_t inside = offset % kPageBytes;
    size = std::min<size_t>(bytes.size(), kPageBytes - inside);
    if (const auto copy = copies_.find(offset - inside); copy != copies_.end()) {
      bytes.copy(&copy->second[inside], size);
    } else if (!hashes_.empty()) {
      hashes_[offset / kPageBytes] = size == kPageBytes ? hash_of_page(bytes.substr(0, size)) : 0;
    }
  }
}

}  // namespace hsarr::recorder
