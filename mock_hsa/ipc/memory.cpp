// An allocation moves into a segment when it is first exported, and keeps its address.
#include "mock_hsa/memory/memory.h"

#include <algorithm>

#include "mock_hsa/ipc/blank.h"
#include "mock_hsa/ipc/ticket.h"

namespace hsarr::mock {
namespace {

// A segment as this process maps it. It lives while an allocation shows its pages.
struct MappedSegment : SharedPages {
  using SharedPages::SharedPages;
  std::unique_ptr<Segment> segment;
};

class MappedSegments : public Part {
 public:
  explicit MappedSegments(Runtime& runtime) : space_(runtime.address_space) {}

  // Maps the named segment, or else a new one. Null if the system refuses.
  std::shared_ptr<MappedSegment> map(size_t size, std::shared_ptr<Charge> charge,
                                     const Segment::Name* name) {
    auto* home = static_cast<std::byte*>(space_.reserve(size));
    if (!home) return nullptr;
    auto pages = std::make_shared<MappedSegment>(space_, std::move(charge), home);
    pages->segment = name ? Segment::attach(home, *name) : Segment::make(home, size);
    if (!pages->segment) return nullptr;
    std::erase_if(by_id_, [](const auto& item) { return item.second.expired(); });
    by_id_[pages->segment->share().id] = pages;
    return pages;
  }

  std::shared_ptr<MappedSegment> find(const Segment::Name& name) const {
    const auto found = by_id_.find(name.id);
    return found == by_id_.end() ? nullptr : found->second.lock();
  }

 private:
  AddressSpace& space_;
  std::map<int32_t, std::weak_ptr<MappedSegment>> by_id_;
};

bool move_into_segment(Runtime& runtime, Allocation& allocation) {
  auto pages = runtime.part<MappedSegments>().map(allocation.extent, allocation.charge, nullptr);
  if (!pages) return false;
  static constexpr std::byte kZeros[kPageSize] = {};
  for (size_t at = 0; at < allocation.extent; at += kPageSize) {
    const std::byte* page = pointer_to(allocation.base() + at);
    if (std::memcmp(page, kZeros, kPageSize) != 0) std::memcpy(pages->data() + at, page, kPageSize);
  }
  if (!pages->show_at(allocation.base(), allocation.extent)) return false;
  allocation.shared = std::move(pages);
  return true;
}

uint32_t node_of(const Agent& agent) {
  return agent.attribute<uint32_t>(HSA_AMD_AGENT_INFO_DRIVER_NODE_ID);
}

// Each process keeps its own accounts, so another's memory costs this one nothing. It belongs to
// the pool that it came from or, if that is hidden here, to the first agent that maps it.
std::shared_ptr<Charge> free_of_charge(Runtime& runtime, const std::vector<Agent*>& mappers,
                                       const Ticket* ticket) {
  Pool* pool = mappers.empty() ? nullptr : main_pool(*mappers.front());
  for (const Agent* agent : runtime.part<Topology>().agents()) {
    if (ticket && node_of(*agent) == ticket->node && ticket->pool < agent->pools.size()) {
      pool = agent->pools[ticket->pool];
    }
  }
  if (!pool) pool = main_pool(first_cpu(runtime));
  require(pool, "the machine has no memory", HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  return std::make_shared<Charge>(*pool, 0);
}

hsa_status_t attach_pages(Runtime& runtime, std::shared_ptr<MappedSegment> pages, size_t size,
                          const std::vector<Agent*>& mappers, void** result) {
  auto& memory = runtime.part<Memory>();
  const size_t extent = pages ? pages->segment->share().size : 0;
  void* base = pages ? memory.place(extent) : nullptr;
  if (!base || !pages->show_at(address_of(base), extent)) {
    runtime.address_space.release(base);
    return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  }
  Allocation& attached =
      memory.adopt(address_of(base), extent, pages->charge(), Allocation::Origin::attachment);
  if (has(Quirk::keeps_the_asked_size) && size != 0) attached.size = std::min(size, extent);
  attached.shared = std::move(pages);
  for (const Agent* agent : mappers) attached.open(*agent);
  *result = base;
  return HSA_STATUS_SUCCESS;
}

std::vector<Agent*> mappers_of(Runtime& runtime, uint32_t count, const hsa_agent_t* handles) {
  require(count == 0 || handles, "the list of agents is null");
  return count > 0 ? get_agents(runtime, handles, count) : all_gpus(runtime);
}

}  // namespace

hsa_status_t simulated::hsa_amd_ipc_memory_create(void* pointer, size_t size,
                                                  hsa_amd_ipc_memory_t* handle) {
  const Locked runtime;
  require(handle, "the pointer for the handle is null");
  auto* allocation = runtime->objects.find<Allocation>(pointer);
  require(allocation && allocation->origin != Allocation::Origin::mapping &&
              (size == allocation->size || size == allocation->extent),
          "the address and size are not those of one whole allocation");
  if (!allocation->shared && !move_into_segment(*runtime, *allocation)) {
    return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  }
  // Only a mapping has shared pages of another sort.
  Segment& segment = *static_cast<MappedSegment&>(*allocation->shared).segment;
  const Agent& owner = *allocation->pool().owner;
  const auto pool = static_cast<uint32_t>(
      std::find(owner.pools.begin(), owner.pools.end(), &allocation->pool()) - owner.pools.begin());
  Ticket{Ticket::Kind::memory, segment.share(), node_of(owner), pool}.write(*handle);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_ipc_memory_attach(const hsa_amd_ipc_memory_t* handle, size_t size,
                                                  uint32_t count, const hsa_agent_t* agents,
                                                  void** result) {
  const Locked runtime;
  require(handle && result, "a pointer is null");
  const std::vector<Agent*> mappers = mappers_of(*runtime, count, agents);
  const Ticket ticket = Ticket::read(*handle, Ticket::Kind::memory);
  auto& segments = runtime->part<MappedSegments>();
  std::shared_ptr<MappedSegment> pages = segments.find(ticket.segment);
  if (!pages) {
    pages = segments.map(ticket.segment.size, free_of_charge(*runtime, mappers, &ticket),
                         &ticket.segment);
  }
  require(pages || Segment::exists(ticket.segment), Ticket::kStale);
  return attach_pages(*runtime, std::move(pages), size, mappers, result);
}

hsa_status_t attach_blank_memory(size_t size, uint32_t count, const hsa_agent_t* agents,
                                 void** result) {
  return as_call(api::Function::hsa_amd_ipc_memory_attach, [&] {
    const Locked runtime;
    require(result, "the pointer for the address is null");
    const std::vector<Agent*> mappers = mappers_of(*runtime, count, agents);
    auto pages = runtime->part<MappedSegments>().map(
        round_up(size, kPageSize), free_of_charge(*runtime, mappers, nullptr), nullptr);
    return attach_pages(*runtime, std::move(pages), size, mappers, result);
  });
}

hsa_status_t simulated::hsa_amd_ipc_memory_detach(void* pointer) {
  const Locked runtime;
  auto* allocation = runtime->objects.find<Allocation>(pointer);
  require(allocation && allocation->origin == Allocation::Origin::attachment,
          "nothing is attached at the address");
  runtime->objects.destroy(*allocation);
  return HSA_STATUS_SUCCESS;
}

}  // namespace hsarr::mock
