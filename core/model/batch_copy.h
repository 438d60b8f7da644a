// The operations of hsa_amd_memory_async_batch_copy, taken apart into single copies.
//
// The layout is declared here, since few releases' headers have it. A test holds it to the
// headers that do.
#pragma once

#include <hsarr/api/hsa.h>

#include <vector>

namespace hsarr::model {

struct CopyOperation {
  static constexpr uint16_t kVersion = 1;
  // The last comparison. They count from 0: always, <, <=, ==, !=, >=, >.
  static constexpr uint16_t kGreater = 6;
  enum class Signal : uint16_t { none, write, add, subtract };
  enum class Type : uint16_t {
    linear,
    broadcast,
    swap,
    indirect_source,
    indirect_destination,
    indirect_both
  };

  // One copy, or for a swap one exchange. An indirect address is that of a pointer, which the
  // device reads when the copy starts.
  struct Entry {
    uint64_t destination;
    hsa_agent_t destination_agent;
    uint64_t source;
    hsa_agent_t source_agent;
    uint64_t size;
  };
  // Reads the caller's lists. Empty if one of them is null.
  std::vector<Entry> entries() const;

  bool has_indirect_source() const {
    return type == Type::indirect_source || type == Type::indirect_both;
  }
  bool has_indirect_destination() const { return type >= Type::indirect_destination; }

  uint16_t version;
  Type type;
  uint16_t entry_count;  // with 0, the next fields are values and not the addresses of lists
  uint16_t traffic_class;
  hsa_signal_t completion_signal;  // falls by 1 when all the entries are done
  uint64_t source;                 // never a list in a broadcast
  hsa_agent_t source_agent;        // never a list
  uint64_t destination_agent;
  uint64_t destination;
  uint64_t size;              // never a list in a broadcast
  uint64_t destination_size;  // of a single swap
  // Before the first entry, waits until `*address & mask` compares true with the value.
  struct {
    uint16_t comparison, scope;
    uint64_t address, value, mask;
  } wait;
  // After the last entry, stores, adds or subtracts the value.
  struct {
    Signal operation;
    uint16_t scope;
    uint64_t address, value;
  } signal;
  uint64_t reserved;
};
static_assert(sizeof(CopyOperation) == 128);

}  // namespace hsarr::model
