#include "recorder/device/stream_words.h"

#include <hsarr/api/types.h>

namespace hsarr::recorder {

void StreamWords::add(uint64_t work, uint64_t offset, std::string_view bytes, QueueSlot slot) {
  for (uint64_t at = 0; at < bytes.size(); at += kSize) {
    const auto value = api::load<uint32_t>(bytes.substr(at));
    Writes& writes = words_[offset + at];
    writes.by_work.insert({work, {value, slot}});
    writes.values.insert(value);
  }
}

void StreamWords::remove(uint64_t work, ByteRange range) {
  for (uint64_t offset = range.begin; offset < range.end; offset += kSize) {
    Writes& writes = words_.at(offset);
    writes.values.extract(writes.by_work.extract(work).mapped().value);
    if (writes.values.empty()) words_.erase(offset);
  }
}

bool StreamWords::is_written(uint64_t offset, uint32_t value) const {
  const auto word = words_.find(offset);
  return word != words_.end() && word->second.values.contains(value);
}

void StreamWords::for_each_other(uint64_t offset, std::string_view bytes,
                                 const std::function<void(ByteRange)>& visit) const {
  ByteRange rest{offset, offset + bytes.size()};
  for (auto word = words_.lower_bound(offset);
       word != words_.end() && word->first + kSize <= rest.end; ++word) {
    const auto& [at, writes] = *word;
    if (!writes.values.contains(api::load<uint32_t>(bytes.substr(at - offset)))) continue;
    if (rest.begin < at) visit({rest.begin, at});
    rest.begin = at + kSize;
  }
  if (!rest.empty()) visit(rest);
}

std::vector<StreamWords::Latest> StreamWords::latest_in(ByteRange range) const {
  std::vector<Latest> all;
  for (auto word = words_.lower_bound(range.begin); word != words_.end() && word->first < range.end;
       ++word) {
    const Write& write = word->second.by_work.rbegin()->second;
    all.push_back({{word->first, word->first + kSize}, write.value, write.slot.is_taken()});
  }
  return all;
}

}  // namespace hsarr::recorder
