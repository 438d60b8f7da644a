#include "recorder/device/stream_words.h"

#include <hsarr/api/types.h>

#include <algorithm>

namespace hsarr::recorder {

void StreamWords::add(uint64_t work, uint64_t offset, std::string_view bytes, QueueSlot slot) {
  for (uint64_t at = 0; at < bytes.size(); at += kSize) {
    const auto value = api::load<uint32_t>(bytes.substr(at));
    Writes& writes = words_[offset + at];
    writes.by_work.insert({work, {value, slot}});
    writes.by_value.insert({{value, work}, slot});
  }
}

void StreamWords::remove(uint64_t work, ByteRange range) {
  for (uint64_t offset = range.begin; offset < range.end; offset += kSize) {
    Writes& writes = words_.at(offset);
    writes.by_value.extract({writes.by_work.extract(work).mapped().value, work});
    if (writes.by_work.empty()) words_.erase(offset);
  }
}

bool StreamWords::explains(uint64_t offset, uint32_t value, uint64_t first_work) const {
  const auto word = words_.find(offset);
  if (word == words_.end()) return false;
  const auto& writes = word->second.by_value;
  return std::any_of(writes.lower_bound({value, first_work}),
                     writes.upper_bound({value, UINT64_MAX}),
                     [](const auto& write) { return write.second.may_have_run(); });
}

void StreamWords::for_each_other(uint64_t offset, std::string_view bytes,
                                 const std::function<void(ByteRange)>& visit) const {
  ByteRange rest{offset, offset + bytes.size()};
  for (auto word = words_.lower_bound(offset);
       word != words_.end() && word->first + kSize <= rest.end; ++word) {
    const uint64_t at = word->first;
    if (!explains(at, api::load<uint32_t>(bytes.substr(at - offset)), 0)) continue;
    if (rest.begin < at) visit({rest.begin, at});
    rest.begin = at + kSize;
  }
  if (!rest.empty()) visit(rest);
}

std::vector<StreamWords::Latest> StreamWords::latest_in(ByteRange range) const {
  std::vector<Latest> all;
  for (auto word = words_.lower_bound(range.begin); word != words_.end() && word->first < range.end;
       ++word) {
    const auto& [work, write] = *word->second.by_work.rbegin();
    all.push_back({{word->first, word->first + kSize}, work, write.value});
  }
  return all;
}

bool StreamWords::is_taken(const Latest& write) const {
  const auto word = words_.find(write.range.begin);
  if (word == words_.end()) return true;
  const auto pending = word->second.by_work.find(write.work);
  return pending == word->second.by_work.end() || pending->second.slot.is_taken();
}

}  // namespace hsarr::recorder
