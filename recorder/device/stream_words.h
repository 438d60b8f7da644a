// The words of one region that pending work of HIP's streams writes, and with what. They are kept 4
// bytes at a time, as changes are found.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "core/base/byte_ranges.h"

namespace hsarr::recorder {

// A packet's place in a queue, which outlasts the packet's work.
struct QueueSlot {
  const volatile uint64_t* read_index = nullptr;
  uint64_t index = 0;

  // The read index passes a packet at some time between its start and its end.
  bool may_have_run() const { return __atomic_load_n(read_index, __ATOMIC_ACQUIRE) >= index; }
  bool is_taken() const { return __atomic_load_n(read_index, __ATOMIC_ACQUIRE) > index; }
};

// Offsets count from the region's base.
class StreamWords {
 public:
  void add(uint64_t work, uint64_t offset, std::string_view bytes, QueueSlot slot);
  void remove(uint64_t work, ByteRange range);

  // These are asked when the memory has been read. Whether work from this number on may have put
  // the value there.
  bool explains(uint64_t offset, uint32_t value, uint64_t first_work) const;
  // Shows `visit` the parts of these bytes that no write explains.
  void for_each_other(uint64_t offset, std::string_view bytes,
                      const std::function<void(ByteRange)>& visit) const;

  struct Latest {
    ByteRange range;
    uint64_t work;
    uint32_t value;
  };
  std::vector<Latest> latest_in(ByteRange range) const;
  // Whether the device has taken that write, or it is over.
  bool is_taken(const Latest& write) const;

 private:
  static constexpr uint64_t kSize = sizeof(uint32_t);

  struct Write {
    uint32_t value;
    QueueSlot slot;
  };
  struct Writes {
    std::multimap<uint64_t, Write> by_work;
    std::multimap<std::pair<uint32_t, uint64_t>, QueueSlot> by_value;  // and then by work
  };

  std::map<uint64_t, Writes> words_;  // by offset
};

}  // namespace hsarr::recorder
