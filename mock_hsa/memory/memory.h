// The memory that the runtime knows of: its own allocations, and host memory that is locked.
//
// All of it is ordinary memory of this process, and costs nothing until it is touched. So pools
// only keep accounts, and access rights are only records: they are checked when a device moves
// bytes (transfer.h), and never stop the CPU.
#pragma once

#include <map>

#include "core/base/address_map.h"
#include "mock_hsa/memory/kernel_view.h"
#include "mock_hsa/queries/topology.h"

namespace hsarr::mock {

class Memory;

inline uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }
inline std::byte* pointer_to(uint64_t address) { return reinterpret_cast<std::byte*>(address); }

inline bool is_permission(hsa_access_permission_t access) {
  const api::Word word = api::to_word(access);
  return word >= HSA_ACCESS_PERMISSION_RO && word <= HSA_ACCESS_PERMISSION_RW;
}

// Bytes taken from a pool for as long as this lives. Pools of one agent draw on the same memory.
class Charge {
 public:
  // Whether the pool has that much left. Refuses a size that it could never give.
  static bool affordable(const Pool& pool, size_t size);

  Charge(Pool& pool, size_t size);
  ~Charge();
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;

  Pool& pool() const { return pool_; }
  size_t size() const { return size_; }

 private:
  Pool& pool_;
  size_t size_;  // whole pages
};

// Memory that can appear at several addresses, and lives while any of them does.
class SharedPages {
 public:
  // Null if the host has no room.
  static std::shared_ptr<SharedPages> make(AddressSpace& space, std::shared_ptr<Charge> charge);

  SharedPages(AddressSpace& space, std::shared_ptr<Charge> charge, std::byte* home);
  ~SharedPages() { space_.release(home_); }
  SharedPages(const SharedPages&) = delete;
  SharedPages& operator=(const SharedPages&) = delete;

  // Replaces whatever is at `address`.
  bool show_at(uint64_t address, size_t size) const;

  std::byte* data() const { return home_; }
  const std::shared_ptr<Charge>& charge() const { return charge_; }

 private:
  AddressSpace& space_;
  std::shared_ptr<Charge> charge_;
  std::byte* home_;
};

// What allocations and locks have in common. Its handle is its address.
struct Range : Object {
  uint64_t base() const { return handle(); }
  bool open_to(const Agent& agent) const { return rights.contains(agent.index); }
  void open(const Agent& agent) { rights[agent.index] = HSA_ACCESS_PERMISSION_RW; }

  size_t size = 0;            // as pointer info reports it
  uint32_t global_flags = 0;  // likewise
  void* user_data = nullptr;
  std::map<size_t, hsa_access_permission_t> rights;  // by Agent::index
};

struct Allocation : Range {
  static constexpr ObjectKind kKind{api::Type::address, model::kAllocationNoun,
                                    HSA_STATUS_ERROR_INVALID_ALLOCATION, true};
  enum class Origin : uint8_t {
    program,     // hsa_memory_free takes it back
    runtime,     // part of another object, such as loaded code
    attachment,  // through an IPC handle
    mapping,     // of a virtual-memory handle, within a reservation
  };
  struct Callback {
    void* pointer;
    hsa_amd_deallocation_callback_t function;
    void* data;
  };

  Allocation(Memory& owner, Origin how) : memory(owner), origin(how) {}
  ~Allocation() override;
  Pool& pool() const { return charge->pool(); }

  Memory& memory;
  Origin origin;
  size_t extent = 0;  // whole pages
  std::shared_ptr<Charge> charge;
  std::shared_ptr<SharedPages> shared;  // null while nothing else can show these pages
  std::vector<Callback> callbacks;
  bool rights_reported = false;
};

// Locked memory at the address that ROCm 5 gives GPUs for it, which the CPU cannot use. Its HIP
// aborts unless that differs from the host's. Later drivers use the host's, and there is no view.
struct DeviceView : Object {
  static constexpr ObjectKind kKind{api::Type::address, "view", HSA_STATUS_ERROR_INVALID_ARGUMENT,
                                    true};
  explicit DeviceView(Memory& owner) : memory(owner) {}
  ~DeviceView() override;

  Memory& memory;
  uint64_t host = 0;
  size_t size = 0;  // whole pages
};

struct Lock : Range {
  static constexpr ObjectKind kKind{api::Type::address, model::kLockNoun,
                                    HSA_STATUS_ERROR_INVALID_ARGUMENT, true};
  explicit Lock(Memory& owner) : memory(owner) {}
  ~Lock() override;

  Memory& memory;
  unsigned count = 0;
  uint64_t device_address = 0;
  std::vector<DeviceView*> views;  // locking more bytes from the same address adds one
};

// Addresses that are set aside for virtual memory.
struct Reservation : Object {
  static constexpr ObjectKind kKind{api::Type::address, model::kReservationNoun,
                                    HSA_STATUS_ERROR_INVALID_ALLOCATION, true};
  explicit Reservation(Memory& owner) : memory(owner) {}
  ~Reservation() override;

  Memory& memory;
  size_t size = 0;
  // It is ordinary memory, which the driver is not told of. HIP 7 makes managed memory from it.
  bool is_ordinary = false;
};

class Memory : public Part {
 public:
  explicit Memory(Runtime& runtime) : kernel_view(runtime.part<KernelView>()), runtime_(runtime) {}

  // Zeroed, and open to the pool's owner. Null if the pool or the host has no room.
  Allocation* allocate(Pool& pool, size_t size, Allocation::Origin origin);
  // Zeroed pages for an allocation, where place_next_allocation asked if it did. Null if none.
  void* place(size_t size);
  // Registers pages that are already at `address`.
  Allocation& adopt(uint64_t address, size_t size, std::shared_ptr<Charge> charge,
                    Allocation::Origin origin);
  // Null if there is no room.
  Lock* lock(uint64_t address, size_t size);
  void unlock(Lock& lock);
  // Null if there is no room.
  Reservation* reserve(size_t size, size_t alignment, bool is_ordinary);

  // What holds an address, or null.
  Allocation* allocation_at(uint64_t address) const;
  Lock* lock_at(uint64_t address) const;
  const DeviceView* view_at(uint64_t address) const;
  const Reservation* reservation_at(uint64_t address) const;
  // As the program sees it: by either address of a lock, and within the size that pointer info
  // reports.
  Range* range_at(uint64_t address) const;
  // The address itself, unless it is in a view.
  uint64_t host_address(uint64_t address) const;
  bool any_allocation_in(uint64_t address, size_t size) const;
  // Whether one reservation of ordinary memory holds all these bytes.
  bool is_ordinary_reservation(uint64_t address, size_t size) const;
  const AddressMap<Allocation*>& allocations() const { return allocations_; }

  KernelView& kernel_view;

 private:
  friend Allocation;
  friend DeviceView;
  friend Lock;
  friend Reservation;

  Runtime& runtime_;
  AddressMap<Allocation*> allocations_;
  AddressMap<Lock*> locks_;  // these may overlap
  AddressMap<DeviceView*> views_;
  AddressMap<Reservation*> reservations_;
  size_t longest_lock_ = 0;
  uint64_t internal_count_ = 0;
};

// A pool that can allocate, for the runtime's own needs: the agent's first coarse-grained one, or
// failing that its first. Null if it has none.
Pool* main_pool(const Agent& agent);
Agent& first_cpu(Runtime& runtime);
uint32_t global_flags_of(const Pool& pool);

// Null if nothing holds the address.
template <class T>
T* object_at(const AddressMap<T*>& objects, uint64_t address) {
  const auto* range = objects.holding(address);
  return range ? range->value : nullptr;
}

template <class Handle, class T>
std::vector<Handle> handles_of(const std::vector<T*>& objects) {
  std::vector<Handle> handles;
  handles.reserve(objects.size());
  for (const Object* object : objects) handles.push_back(object->as<Handle>());
  return handles;
}

// The agents of a caller's array. Refuses a bad handle.
std::vector<Agent*> get_agents(Runtime& runtime, const hsa_agent_t* handles, size_t count);
std::vector<Agent*> all_gpus(Runtime& runtime);

}  // namespace hsarr::mock
