// Containers for what comes and goes with each dispatch. Their blocks are kept for the next one,
// since the C library's heap would be a tenth of what recording adds to a small kernel.
//
// Only the holder of DeviceRecorder's lock may grow, shrink or destroy one.
#pragma once

#include <array>
#include <map>
#include <set>
#include <utility>
#include <vector>

namespace hsarr::recorder {

class SpareBlocks {
 public:
  static void* take(size_t bytes) {
    const size_t units = units_for(bytes);
    if (units >= lists.size() || !lists[units]) return operator new(units* kUnit);
    return std::exchange(lists[units], lists[units]->next);
  }
  static void give_back(void* block, size_t bytes) {
    const size_t units = units_for(bytes);
    if (units >= lists.size()) return operator delete(block);
    lists[units] = new (block) Block{lists[units]};
  }
  // In a forked child, where another thread may have been in the middle of either.
  static void forget() { lists = {}; }

 private:
  struct Block {
    Block* next;
  };
  static constexpr size_t kUnit = 32;
  static size_t units_for(size_t bytes) { return bytes / kUnit + 1; }

  static inline constinit std::array<Block*, 20> lists{};
};

template <class T>
struct Recycling {
  using value_type = T;

  Recycling() = default;
  template <class Other>
  explicit(false) Recycling(const Recycling<Other>& /*other*/) {}

  static T* allocate(size_t count) { return static_cast<T*>(SpareBlocks::take(count * sizeof(T))); }
  static void deallocate(T* block, size_t count) {
    SpareBlocks::give_back(block, count * sizeof(T));
  }
  bool operator==(const Recycling&) const = default;
};

template <class T>
using RecycledVector = std::vector<T, Recycling<T>>;
template <class T>
using RecycledSet = std::set<T, std::less<T>, Recycling<T>>;
template <class Key, class Value>
using RecycledMap = std::map<Key, Value, std::less<Key>, Recycling<std::pair<const Key, Value>>>;

}  // namespace hsarr::recorder
