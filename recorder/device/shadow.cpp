#include "recorder/device/shadow.h"

#include <utility>

#include "core/interpose/live_work.h"

namespace hsarr::recorder {
namespace {

constexpr size_t kPage = 4096;
constexpr size_t kWord = 4;
constexpr size_t kLargestDeviceCopy = 1 << 20;

void add_changed_words(WriteSet& changes, uint64_t offset, std::string_view before,
                       std::string_view after) {
  const auto differs = [&](size_t at) {
    return before.substr(at, kWord) != after.substr(at, kWord);
  };
  for (size_t at = 0; at < after.size(); at += kWord) {
    if (!differs(at)) continue;
    const size_t first = at;
    while (at + kWord < after.size() && differs(at + kWord)) at += kWord;
    changes.add(offset + first, after.substr(first, at + kWord - first));
  }
}

}  // namespace

Shadow::Shadow(const model::Region& region, const interpose::DeviceMap& map, size_t& budget,
               const Visitor& visit)
    : region_(region), map_(map), budget_(budget) {
  const uint64_t size = region.writable_end - region.writable_begin;
  const bool copies = size <= budget && (region.is_on_host() || size <= kLargestDeviceCopy);
  if (copies) copy_.reserve(size);
  const auto keep = [&](std::string_view bytes) {
    visit(bytes);
    if (copies) copy_ += bytes;
    for (size_t at = 0; !copies && at < bytes.size(); at += kPage) {
      page_hashes_.push_back(log::hash_of(bytes.substr(at, kPage)).low);
    }
  };
  digest_ =
      interpose::digest_of({region.base + region.writable_begin}, {size}, map, keep).value_or(0);
  if (copies) copy_.resize(size);
  if (!copies) page_hashes_.resize((size + kPage - 1) / kPage);
  budget_ -= copy_.size();
}

// Offsets count from the start of the writable part. The device may still be writing, so each page
// is read once, and that reading is both compared and logged.
template <class Visit>
void Shadow::for_each_page(uint64_t begin, uint64_t end, const Visit& visit) {
  constexpr size_t kStride = 16 * kPage;
  std::string buffer;
  for (uint64_t start = begin; start < end; start += kStride) {
    buffer.resize(std::min<uint64_t>(kStride, end - start));
    if (!map_.read(region_.base + region_.writable_begin + start, buffer.data(), buffer.size())) {
      return note_gap("memory that a kernel may have written could not be read");
    }
    for (size_t at = 0; at < buffer.size(); at += kPage) {
      visit(start + at, std::string_view(buffer).substr(at, kPage));
    }
  }
}

void Shadow::take_changes(WriteSet& changes, const Visitor& visit) {
  const uint64_t size = region_.writable_end - region_.writable_begin;
  for_each_page(0, size, [&](uint64_t at, std::string_view page) {
    if (copy_.empty()) {
      const uint64_t hash = log::hash_of(page).low;
      if (std::exchange(page_hashes_[at / kPage], hash) == hash) return;
      changes.add(region_.writable_begin + at, page);
    } else {
      const std::string_view before = std::string_view(copy_).substr(at, kPage);
      if (before == page) return;
      add_changed_words(changes, region_.writable_begin + at, before, page);
      page.copy(&copy_[at], page.size());
    }
    visit(page);
  });
}

void Shadow::forget_contents() {
  budget_ += std::exchange(copy_, {}).size();
  page_hashes_.assign((region_.writable_end - region_.writable_begin + kPage - 1) / kPage, 0);
}

void Shadow::absorb(uint64_t offset, uint64_t size) {
  if (copy_.empty() || region_.writable_begin != 0) return;
  for_each_page(offset, std::min(offset + size, region_.writable_end),
                [&](uint64_t at, std::string_view page) { page.copy(&copy_[at], page.size()); });
}

}  // namespace hsarr::recorder
