// Finds the range that holds an address. Ranges are not expected to overlap; if they do, an address
// belongs to the one that starts last at or before it.
#pragma once

#include <cstdint>
#include <map>
#include <utility>

namespace hsarr {

template <class Value>
class AddressMap {
 public:
  struct Range {
    uint64_t base;
    uint64_t size;
    Value value;
  };

  // Replaces any range that has the same base.
  Value& insert(uint64_t base, uint64_t size, Value value) {
    return ranges_.insert_or_assign(base, Range{base, size, std::move(value)}).first->second.value;
  }
  void erase(uint64_t base) { ranges_.erase(base); }
  void clear() { ranges_.clear(); }

  // Each gives null if there is no such range.
  const Range* holding(uint64_t address) const {
    const Range* range = at_or_before(address);
    return range && address - range->base < range->size ? range : nullptr;
  }
  const Range* starting_at(uint64_t base) const {
    const Range* range = at_or_before(base);
    return range && range->base == base ? range : nullptr;
  }
  const Range* at_or_before(uint64_t address) const {
    auto after = ranges_.upper_bound(address);
    return after == ranges_.begin() ? nullptr : &(--after)->second;
  }
  Range* holding(uint64_t address) {
    return const_cast<Range*>(std::as_const(*this).holding(address));
  }
  Range* starting_at(uint64_t base) {
    return const_cast<Range*>(std::as_const(*this).starting_at(base));
  }

  // Pairs of a base and its Range, in rising order.
  auto begin() const { return ranges_.begin(); }
  auto end() const { return ranges_.end(); }
  bool empty() const { return ranges_.empty(); }

 private:
  std::map<uint64_t, Range> ranges_;
};

}  // namespace hsarr
