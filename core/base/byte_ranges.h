// Ranges of bytes, sets of them, and a value for each byte.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

namespace hsarr {

struct ByteRange {
  uint64_t begin = 0;
  uint64_t end = 0;

  bool empty() const { return end <= begin; }
  uint64_t size() const { return empty() ? 0 : end - begin; }
  ByteRange within(ByteRange bounds) const {
    return {std::max(begin, bounds.begin), std::min(end, bounds.end)};
  }
  ByteRange rounded_to(uint64_t unit) const {
    return {begin / unit * unit, (end + unit - 1) / unit * unit};
  }
};

constexpr ByteRange kAllBytes{0, UINT64_MAX};

// Every byte starts with the default value. Pieces are never joined, so each lies wholly inside or
// wholly outside every range that has been changed.
template <class Value>
class ByteMap {
 public:
  template <class Change>
  void update(ByteRange range, const Change& change) {
    if (range.empty()) return;
    const auto end = split_at(range.end);
    for (auto piece = split_at(range.begin); piece != end; ++piece) change(piece->second);
  }

  // Calls `visit(piece, value)` for all of a range, in rising order.
  template <class Visit>
  void for_each(ByteRange range, const Visit& visit) const {
    auto next = starts_.upper_bound(range.begin);
    while (!range.empty()) {
      const uint64_t end = next == starts_.end() ? range.end : std::min(next->first, range.end);
      visit(ByteRange{range.begin, end}, next == starts_.begin() ? none_ : std::prev(next)->second);
      range.begin = end;
      if (next != starts_.end()) ++next;
    }
  }

  template <class Test>
  bool any_of(ByteRange range, const Test& test) const {
    bool found = false;
    for_each(range, [&](ByteRange, const Value& value) { found = found || test(value); });
    return found;
  }

  // The whole of the piece that holds a byte.
  ByteRange piece_at(uint64_t offset) const {
    const auto next = starts_.upper_bound(offset);
    return {next == starts_.begin() ? 0 : std::prev(next)->first,
            next == starts_.end() ? UINT64_MAX : next->first};
  }

  void clear() { starts_.clear(); }

 private:
  auto split_at(uint64_t offset) {
    const auto next = starts_.upper_bound(offset);
    return starts_.try_emplace(next, offset,
                               next == starts_.begin() ? none_ : std::prev(next)->second);
  }

  std::map<uint64_t, Value> starts_;
  Value none_{};
};

class ByteSet {
 public:
  void add(ByteRange range) {
    if (range.empty()) return;
    auto next = ends_.upper_bound(range.end);
    while (next != ends_.begin() && std::prev(next)->second >= range.begin) {
      --next;
      range = {std::min(range.begin, next->first), std::max(range.end, next->second)};
      next = ends_.erase(next);
    }
    ends_.emplace_hint(next, range.begin, range.end);
  }

  void remove(ByteRange range) {
    if (range.empty()) return;
    auto next = ends_.lower_bound(range.end);
    while (next != ends_.begin() && std::prev(next)->second > range.begin) {
      const auto [begin, end] = *--next;
      next = ends_.erase(next);
      if (end > range.end) next = ends_.emplace_hint(next, range.end, end);
      if (begin < range.begin) next = ends_.emplace_hint(next, begin, range.begin);
    }
  }

  // Each calls `visit(piece)` in rising order: for what the set has of a range, and for the rest.
  template <class Visit>
  void for_each(ByteRange range, const Visit& visit) const {
    auto next = ends_.upper_bound(range.begin);
    if (next != ends_.begin()) --next;
    for (; next != ends_.end() && next->first < range.end; ++next) {
      const ByteRange piece = range.within({next->first, next->second});
      if (!piece.empty()) visit(piece);
    }
  }
  template <class Visit>
  void for_each_gap(ByteRange range, const Visit& visit) const {
    uint64_t from = range.begin;
    for_each(range, [&](ByteRange piece) {
      if (from < piece.begin) visit(ByteRange{from, piece.begin});
      from = piece.end;
    });
    if (from < range.end) visit(ByteRange{from, range.end});
  }

  // How many of a range's bytes it has.
  uint64_t count(ByteRange range) const {
    uint64_t bytes = 0;
    for_each(range, [&](ByteRange piece) { bytes += piece.size(); });
    return bytes;
  }
  size_t piece_count() const { return ends_.size(); }
  bool empty() const { return ends_.empty(); }

 private:
  std::map<uint64_t, uint64_t> ends_;  // by beginning
};

}  // namespace hsarr
