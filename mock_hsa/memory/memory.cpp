#include "mock_hsa/memory/memory.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>

#include "mock_hsa/setup.h"

namespace hsarr::mock {
namespace {

constexpr size_t kHugePageSize = size_t{2} << 20;
constexpr size_t kLargestLock = size_t{1} << 47;

bool can_allocate(const Pool& pool) {
  return pool.description->attributes.get<bool>(HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED);
}

thread_local uint64_t next_placement = 0;

}  // namespace

void place_next_allocation(uint64_t address) { next_placement = address; }

bool Charge::affordable(const Pool& pool, size_t size) {
  const machine::Attributes& attributes = pool.description->attributes;
  // A system pool can spill into the other CPUs' memory, and its largest allocation says so.
  const size_t capacity = std::max(attributes.get<size_t>(HSA_AMD_MEMORY_POOL_INFO_SIZE),
                                   attributes.get<size_t>(HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE));
  if (!can_allocate(pool) || size > capacity) {
    refuse(HSA_STATUS_ERROR_INVALID_ALLOCATION,
           fmt::format("{} can never allocate {} bytes", pool.name(), size));
  }
  return pool.owner->allocated_bytes <= capacity - size;
}

Charge::Charge(Pool& pool, size_t size) : pool_(pool), size_(round_up(size, kPageSize)) {
  pool_.owner->allocated_bytes += size_;
}

Charge::~Charge() { pool_.owner->allocated_bytes -= size_; }

// Shared anonymous memory, and not a memfd, so that thousands of these use no file descriptor.
std::shared_ptr<SharedPages> SharedPages::make(AddressSpace& space,
                                               std::shared_ptr<Charge> charge) {
  const size_t size = charge->size();
  auto* home = static_cast<std::byte*>(space.reserve(size));
  if (!home) return nullptr;
  auto pages = std::make_shared<SharedPages>(space, std::move(charge), home);
  const int flags = MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
  return mmap(home, size, PROT_READ | PROT_WRITE, flags, -1, 0) == home ? pages : nullptr;
}

SharedPages::SharedPages(AddressSpace& space, std::shared_ptr<Charge> charge, std::byte* home)
    : space_(space), charge_(std::move(charge)), home_(home) {}

bool SharedPages::show_at(uint64_t address, size_t size) const {
  space_.note_mapped_over(address);
  return mremap(home_, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, pointer_to(address)) != MAP_FAILED;
}

Allocation::~Allocation() {
  memory.allocations_.erase(base());
  memory.kernel_view.remove(base());
  if (origin == Origin::mapping) {
    AddressSpace::discard(pointer_to(base()), extent);
  } else {
    memory.runtime_.address_space.release(pointer_to(base()));
  }
}

DeviceView::~DeviceView() {
  memory.views_.erase(handle());
  memory.kernel_view.remove(handle());
  memory.runtime_.address_space.release(as<void*>());
}

Lock::~Lock() {
  memory.locks_.erase(base());
  memory.kernel_view.open_pages(base(), size, -1);
}

Reservation::~Reservation() {
  memory.reservations_.erase(handle());
  if (is_ordinary) memory.kernel_view.remove(handle());
  memory.runtime_.address_space.release(as<void*>());
}

void* Memory::place(size_t size) {
  const uint64_t wanted = std::exchange(next_placement, 0);
  void* base = wanted != 0 ? runtime_.address_space.allocate_at(wanted, size) : nullptr;
  if (!base)
    base = runtime_.address_space.allocate(size, size >= kHugePageSize ? kHugePageSize : kPageSize);
  return base;
}

Allocation* Memory::allocate(Pool& pool, size_t size, Allocation::Origin origin) {
  if (!Charge::affordable(pool, size)) return nullptr;
  constexpr size_t kLargestDense = 64 << 10;
  const bool is_small_image = origin == Allocation::Origin::runtime && size <= kLargestDense;
  void* base = is_small_image && next_placement == 0 ? runtime_.address_space.allocate_dense(size)
                                                     : place(size);
  if (!base) return nullptr;
  Allocation& made = adopt(address_of(base), size, std::make_shared<Charge>(pool, size), origin);
  made.open(*pool.owner);
  return &made;
}

Allocation& Memory::adopt(uint64_t address, size_t size, std::shared_ptr<Charge> charge,
                          Allocation::Origin origin) {
  auto made = std::make_unique<Allocation>(*this, origin);
  made->extent = round_up(size, kPageSize);
  made->size = has(Quirk::keeps_the_asked_size) ? size : made->extent;
  made->global_flags = global_flags_of(charge->pool());
  made->charge = std::move(charge);
  allocations_.insert(address, made->extent, made.get());
  kernel_view.add(address, made->extent, address);
  // The runtime's own have names of another kind, so that they do not disturb the program's count.
  const bool internal = origin == Allocation::Origin::runtime;
  Birth birth{.handle = address, .size = made->extent, .internal = internal};
  if (internal) birth.name = model::numbered_name(model::kCodeNoun, ++internal_count_);
  if (origin == Allocation::Origin::mapping) {
    const Reservation& holder = *reservation_at(address);
    birth.name = model::name_within(holder.name(), address - holder.handle());
    birth.size = 0;  // so that the addresses within it count from the reservation's start
  }
  return runtime_.objects.add(std::move(made), std::move(birth));
}

Lock* Memory::lock(uint64_t address, size_t size) {
  Objects& objects = runtime_.objects;
  if (size > kLargestLock) return nullptr;
  Lock* lock = objects.find<Lock>(address);
  const uint64_t offset = address % kPageSize;
  const size_t pages = round_up(offset + size, kPageSize);
  const bool needs_view = !has(Quirk::locks_in_place) && (!lock || size > lock->size);
  const uint64_t reserved = needs_view ? address_of(runtime_.address_space.reserve(pages)) : 0;
  if (needs_view && reserved == 0) return nullptr;

  if (lock) {
    objects.renumber(*lock);
  } else {
    lock = &objects.add(std::make_unique<Lock>(*this), {.handle = address, .size = size});
    lock->device_address = address;
  }
  if (needs_view) {
    auto& view = objects.add(
        std::make_unique<DeviceView>(*this),
        {.handle = reserved, .size = pages, .name = lock->name() + ".device", .internal = true});
    view.host = address - offset;
    view.size = pages;
    views_.insert(reserved, pages, &view);
    kernel_view.add(reserved, pages, view.host);
    lock->views.push_back(&view);
    lock->device_address = reserved + offset;
  }
  ++lock->count;
  kernel_view.open_pages(address, std::max(lock->size, size), 1);
  if (lock->count > 1) kernel_view.open_pages(address, lock->size, -1);
  lock->size = std::max(lock->size, size);
  locks_.insert(address, lock->size, lock);
  longest_lock_ = std::max(longest_lock_, size);
  return lock;
}

void Memory::unlock(Lock& lock) {
  if (--lock.count > 0) return;
  for (DeviceView* view : lock.views) runtime_.objects.destroy(*view);
  runtime_.objects.destroy(lock);
}

const DeviceView* Memory::view_at(uint64_t address) const { return object_at(views_, address); }

Reservation* Memory::reserve(size_t size, size_t alignment, bool is_ordinary) {
  AddressSpace& space = runtime_.address_space;
  const uint64_t wanted = std::exchange(next_placement, 0);
  void* base = wanted != 0 ? space.allocate_at(wanted, size) : nullptr;
  if (base && !is_ordinary) AddressSpace::discard(base, size);
  if (!base) base = is_ordinary ? space.allocate(size, alignment) : space.reserve(size, alignment);
  if (!base) return nullptr;
  auto& made = runtime_.objects.add(std::make_unique<Reservation>(*this),
                                    {.handle = address_of(base), .size = size});
  made.size = size;
  made.is_ordinary = is_ordinary;
  if (is_ordinary) kernel_view.add(made.handle(), size, made.handle());
  return reservations_.insert(made.handle(), size, &made);
}

const Reservation* Memory::reservation_at(uint64_t address) const {
  return object_at(reservations_, address);
}

bool Memory::is_ordinary_reservation(uint64_t address, size_t size) const {
  const Reservation* holder = reservation_at(address);
  return holder && holder->is_ordinary && size <= holder->handle() + holder->size - address;
}

uint64_t Memory::host_address(uint64_t address) const {
  const DeviceView* view = view_at(address);
  return view ? view->host + (address - view->handle()) : address;
}

Allocation* Memory::allocation_at(uint64_t address) const {
  return object_at(allocations_, address);
}

Lock* Memory::lock_at(uint64_t address) const {
  for (const auto* at = locks_.at_or_before(address); at && address - at->base < longest_lock_;
       at = locks_.at_or_before(at->base - 1)) {
    if (address - at->base < at->size) return at->value;
  }
  return nullptr;
}

Range* Memory::range_at(uint64_t address) const {
  Allocation* allocation = allocation_at(address);
  if (!allocation) return lock_at(host_address(address));
  return address - allocation->base() < allocation->size ? allocation : nullptr;
}

bool Memory::any_allocation_in(uint64_t address, size_t size) const {
  const auto* last = allocations_.at_or_before(address + size - 1);
  return last && last->base + last->size > address;
}

uint32_t global_flags_of(const Pool& pool) {
  const auto flags =
      pool.description->attributes.get<uint32_t>(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS);
  // Pointer info calls everything fine-grained that is not coarse.
  if (flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED) return flags;
  return HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED |
         (flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT);
}

Pool* main_pool(const Agent& agent) {
  Pool* first = nullptr;
  for (Pool* pool : agent.pools) {
    if (!can_allocate(*pool)) continue;
    if (global_flags_of(*pool) & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED) return pool;
    if (!first) first = pool;
  }
  return first;
}

Agent& first_cpu(Runtime& runtime) { return *runtime.part<Topology>().agents().front(); }

std::vector<Agent*> get_agents(Runtime& runtime, const hsa_agent_t* handles, size_t count) {
  std::vector<Agent*> agents;
  for (const hsa_agent_t handle : std::span(handles, count)) {
    agents.push_back(&runtime.objects.get<Agent>(handle));
  }
  return agents;
}

std::vector<Agent*> all_gpus(Runtime& runtime) {
  std::vector<Agent*> gpus = runtime.part<Topology>().agents();
  std::erase_if(gpus, [](const Agent* agent) { return !agent->is_gpu(); });
  return gpus;
}

}  // namespace hsarr::mock
