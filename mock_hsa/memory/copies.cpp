// Copies and fills. The asynchronous ones are work for the scheduler, on the engine that ROCr would
// choose, so that they wait behind the same copies as they do there.
#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <bit>

#include "core/machine/numbers.h"
#include "core/model/batch_copy.h"
#include "mock_hsa/device/signal.h"
#include "mock_hsa/memory/transfer.h"
#include "mock_hsa/runtime/simulated.h"

namespace hsarr::mock {
namespace {

// Roughly a PCIe link, and a GPU's own memory.
constexpr uint64_t kBytesPerNanosecond = 25;
constexpr uint64_t kLocalBytesPerNanosecond = 500;

constexpr unsigned kHostToDeviceEngine = 0;
constexpr unsigned kDeviceToHostEngine = 1;

std::string sdma_engine(const Agent& gpu, unsigned number) {
  return fmt::format("{}.sdma{}", gpu.name(), number);
}

struct Route {
  Route(Runtime& runtime, hsa_agent_t to_handle, hsa_agent_t from_handle)
      : to(runtime.objects.get<Agent>(to_handle)), from(runtime.objects.get<Agent>(from_handle)) {}

  // The GPU that does the work, if any.
  const Agent* gpu() const {
    if (from.is_gpu()) return &from;
    return to.is_gpu() ? &to : nullptr;
  }
  bool is_local() const { return &to == &from && to.is_gpu(); }
  uint64_t speed() const { return is_local() ? kLocalBytesPerNanosecond : kBytesPerNanosecond; }

  std::string engine(Runtime& runtime, Task& task) const {
    if (!gpu()) return host_engine(runtime, task);
    if (!from.is_gpu()) return sdma_engine(to, kHostToDeviceEngine);
    if (!to.is_gpu()) return sdma_engine(from, kDeviceToHostEngine);
    return from.name() + (is_local() ? ".blit" : ".to-" + to.name());
  }

  const Agent& to;
  const Agent& from;
};

void require_dependencies(uint32_t count, const hsa_signal_t* signals) {
  require((count == 0) == (signals == nullptr), "the dependencies and their count disagree");
}

Task task_after(Runtime& runtime, uint32_t count, const hsa_signal_t* dependencies,
                hsa_signal_t completion) {
  for (const hsa_signal_t signal : std::span(dependencies, count)) Signal::get(runtime, signal);
  Signal::get(runtime, completion);
  return {.dependencies = {dependencies, dependencies + count}, .completion = completion};
}

void set_effect(Task& task, const Agent* gpu, Rows to, Rows from, Box extent, uint64_t speed) {
  task.duration += extent.width * extent.height * extent.depth / speed;
  task.effect = [=](Runtime& runtime) {
    Mover{runtime, gpu, "an asynchronous copy", false}.copy(to, from, extent);
  };
}

// A copy of nothing succeeds, and never signals.
template <class ChooseEngine>
hsa_status_t copy_linear(void* to, hsa_agent_t to_agent, const void* from, hsa_agent_t from_agent,
                         size_t size, uint32_t count, const hsa_signal_t* dependencies,
                         hsa_signal_t completion, const ChooseEngine& choose_engine) {
  require(to && from, "an address is null");
  require_dependencies(count, dependencies);
  const Locked runtime;
  const Route route(*runtime, to_agent, from_agent);
  Task task = task_after(*runtime, count, dependencies, completion);
  if (size == 0) return HSA_STATUS_SUCCESS;
  task.identity = {.destination = to, .source = from};
  set_effect(task, route.gpu(), {address_of(to)}, {address_of(from)}, {size}, route.speed());
  const std::string engine = choose_engine(*runtime, route, task);
  submit_copy(*runtime, engine, std::move(task));
  return HSA_STATUS_SUCCESS;
}

Rows corner_of(const hsa_pitched_ptr_t& box, const hsa_dim3_t& offset, const hsa_dim3_t& range) {
  require((address_of(box.base) | box.pitch | box.slice) % 4 == 0,
          "a base, pitch or slice is not a multiple of 4");
  require(uint64_t{offset.x} + range.x <= box.pitch, "the rectangle is wider than a pitch");
  require(box.slice == 0 ? range.z == 1 : uint64_t{offset.y} + range.y <= box.slice / box.pitch,
          "the rectangle does not fit in a slice");
  return Rows{address_of(box.base), box.pitch, box.slice}.from(offset.x, offset.y, offset.z);
}

}  // namespace

hsa_status_t simulated::hsa_memory_copy(void* to, const void* from, size_t size) {
  const Locked runtime;
  require(to && from, "an address is null");
  const Mover mover{*runtime, nullptr, "hsa_memory_copy", false};
  const bool done = mover.copy({address_of(to)}, {address_of(from)}, {size});
  return done ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_INVALID_ALLOCATION;
}

hsa_status_t simulated::hsa_amd_memory_fill(void* pointer, uint32_t value, size_t count) {
  const Locked runtime;
  const uint64_t address = runtime->part<Memory>().host_address(address_of(pointer));
  require(pointer && address % 4 == 0, "the address is null, or not a multiple of 4");
  if (count == 0) return HSA_STATUS_SUCCESS;
  const Range* range = runtime->part<Memory>().range_at(address);
  if (!range || count > (range->base() + range->size - address) / 4) {
    refuse(HSA_STATUS_ERROR_INVALID_ALLOCATION,
           fmt::format("there are not {} words of allocated or locked memory at {}", count,
                       runtime->objects.describe(api::Type::address, address)));
  }
  // Where no GPU can do the work ROCr calls memset, which keeps only the lowest byte.
  const std::vector<Agent*> gpus = all_gpus(*runtime);
  const bool by_gpu =
      std::any_of(gpus.begin(), gpus.end(), [&](const Agent* gpu) { return range->open_to(*gpu); });
  const bool done = Mover{*runtime, nullptr, "hsa_amd_memory_fill", false}.fill(
      {address}, {count * 4}, api::bytes_of(value).substr(0, by_gpu ? 4 : 1));
  return done ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_INVALID_ALLOCATION;
}

hsa_status_t simulated::hsa_amd_memory_async_copy(void* to, hsa_agent_t to_agent, const void* from,
                                                  hsa_agent_t from_agent, size_t size,
                                                  uint32_t count, const hsa_signal_t* dependencies,
                                                  hsa_signal_t completion) {
  return copy_linear(
      to, to_agent, from, from_agent, size, count, dependencies, completion,
      [](Runtime& runtime, const Route& route, Task& task) { return route.engine(runtime, task); });
}

hsa_status_t simulated::hsa_amd_memory_async_copy_rect(
    const hsa_pitched_ptr_t* to, const hsa_dim3_t* to_offset, const hsa_pitched_ptr_t* from,
    const hsa_dim3_t* from_offset, const hsa_dim3_t* range, hsa_agent_t agent,
    hsa_amd_copy_direction_t direction, uint32_t count, const hsa_signal_t* dependencies,
    hsa_signal_t completion) {
  require(to && to_offset && from && from_offset && range, "a pointer is null");
  require_dependencies(count, dependencies);
  require(direction != hsaHostToHost, "a GPU does not copy from host to host");
  const Locked runtime;
  const Agent& gpu = get_gpu(*runtime, agent);
  Task task = task_after(*runtime, count, dependencies, completion);
  if (range->x == 0 || range->y == 0 || range->z == 0) return HSA_STATUS_SUCCESS;
  task.identity = {.destination = to->base, .source = from->base};
  set_effect(task, &gpu, corner_of(*to, *to_offset, *range), corner_of(*from, *from_offset, *range),
             {range->x, range->y, range->z}, kBytesPerNanosecond);
  const unsigned engine = direction == hsaHostToDevice ? kHostToDeviceEngine : kDeviceToHostEngine;
  submit_copy(*runtime, sdma_engine(gpu, engine), std::move(task));
  return HSA_STATUS_SUCCESS;
}

namespace {

bool over_xgmi(const Route& route) {
  const Pool* pool = main_pool(route.to);
  if (!route.from.is_gpu() || !route.to.is_gpu() || route.is_local() || !pool) return false;
  const auto link =
      pool->description->access.at(route.from.index)
          .get<hsa_amd_memory_pool_link_info_t>(HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO);
  return link.link_type == HSA_AMD_LINK_INFO_TYPE_XGMI;
}

// A bit for each engine that can serve a route. The ordinary ones come first, then those for xGMI.
uint32_t engines_for(const Route& route) {
  require(route.gpu(), "neither agent is a GPU", HSA_STATUS_ERROR_INVALID_AGENT);
  const Agent& gpu = *route.gpu();
  const auto lowest_bits = [](uint64_t count) { return (1U << std::min<uint64_t>(count, 31)) - 1; };
  const uint64_t ordinary = gpu.attribute<uint32_t>(HSA_AMD_AGENT_INFO_NUM_SDMA_ENG);
  const uint64_t xgmi = gpu.attribute<uint32_t>(HSA_AMD_AGENT_INFO_NUM_SDMA_XGMI_ENG);
  const uint32_t all = lowest_bits(ordinary + xgmi);
  if (xgmi > 0 && over_xgmi(route)) return all & ~lowest_bits(ordinary);
  // On this processor, engine 0 only copies to the device.
  const bool restricted = gpu.description->attributes.text(HSA_AGENT_INFO_NAME) == "gfx90a";
  return restricted && route.from.is_gpu() && all != 1 ? all & ~1U : all;
}

}  // namespace

// Engines are reported free even while they have work, since more can always be queued.
hsa_status_t simulated::hsa_amd_memory_copy_engine_status(hsa_agent_t to, hsa_agent_t from,
                                                          uint32_t* mask) {
  const Locked runtime;
  const Route route(*runtime, to, from);
  require(&route.to != &route.from || has(Quirk::has_copy_engines_within_an_agent),
          "the agents are the same", HSA_STATUS_ERROR_INVALID_AGENT);
  require(mask, "the pointer for the mask is null");
  *mask = engines_for(route);
  return *mask != 0 ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_OUT_OF_RESOURCES;
}

hsa_status_t simulated::hsa_amd_memory_async_copy_on_engine(
    void* to, hsa_agent_t to_agent, const void* from, hsa_agent_t from_agent, size_t size,
    uint32_t count, const hsa_signal_t* dependencies, hsa_signal_t completion, uint32_t bit,
    bool force_sdma) {
  const auto choose = [&](Runtime& runtime, const Route& route, Task& task) {
    require(std::has_single_bit(bit), "that is not one engine");
    require(route.gpu(), "neither agent is a GPU", HSA_STATUS_ERROR);
    require((engines_for(route) | uint32_t{route.is_local()}) & bit,
            "that engine does not copy between these agents");
    if (route.is_local() && !force_sdma) return route.engine(runtime, task);
    return sdma_engine(*route.gpu(), std::countr_zero(bit));
  };
  return copy_linear(to, to_agent, from, from_agent, size, count, dependencies, completion, choose);
}

// As with a driver that recommends none.
hsa_status_t simulated::hsa_amd_memory_get_preferred_copy_engine(hsa_agent_t to, hsa_agent_t from,
                                                                 uint32_t* mask) {
  const Locked runtime;
  const Route route(*runtime, to, from);
  require(mask, "the pointer for the mask is null");
  *mask = 0;
  return HSA_STATUS_SUCCESS;
}

namespace {

using model::CopyOperation;

Mover batch_mover(Runtime& runtime, const Agent* gpu) {
  return {runtime, gpu, "a batch copy", false};
}

uint64_t* word_at(std::byte* bytes) { return reinterpret_cast<uint64_t*>(bytes); }

bool wait_is_over(const Mover& mover, const CopyOperation& operation) {
  uint64_t* word = word_at(mover.to_read({operation.wait.address}, {sizeof(uint64_t)}));
  if (!word) return true;
  const auto order =
      (std::atomic_ref<uint64_t>(*word).load() & operation.wait.mask) <=> operation.wait.value;
  const bool outcomes[] = {true, order<0, order <= 0, order == 0, order != 0, order >= 0, order> 0};
  return outcomes[operation.wait.comparison];
}

void send_signal(const Mover& mover, const CopyOperation& operation) {
  const auto [kind, scope, address, value] = operation.signal;
  uint64_t* word = kind == CopyOperation::Signal::none
                       ? nullptr
                       : word_at(mover.to_write({address}, {sizeof value}));
  if (!word) return;
  if (kind == CopyOperation::Signal::write) return std::atomic_ref(*word).store(value);
  std::atomic_ref(*word).fetch_add(kind == CopyOperation::Signal::add ? value : -value);
}

void move_entry(const Mover& mover, const CopyOperation& operation, CopyOperation::Entry entry) {
  const auto follow = [&](uint64_t& address) {
    const uint64_t* pointer = word_at(mover.to_read({address}, {sizeof address}));
    if (pointer) address = *pointer;
    return pointer != nullptr;
  };
  if (operation.has_indirect_source() && !follow(entry.source)) return;
  if (operation.has_indirect_destination() && !follow(entry.destination)) return;
  if (operation.type != CopyOperation::Type::swap) {
    mover.copy({entry.destination}, {entry.source}, {entry.size});
    return;
  }
  std::byte* first = mover.to_write({entry.source}, {entry.size});
  std::byte* second = mover.to_write({entry.destination}, {entry.size});
  if (first && second) std::swap_ranges(first, first + entry.size, second);
}

std::vector<CopyOperation::Entry> checked_entries(Runtime& runtime,
                                                  const CopyOperation& operation) {
  require(operation.version == CopyOperation::kVersion, "there is no such version");
  require(operation.type <= CopyOperation::Type::indirect_both &&
              operation.wait.comparison <= CopyOperation::kGreater &&
              operation.signal.operation <= CopyOperation::Signal::subtract,
          "there is no such type of operation, wait or signal");
  require((operation.wait.comparison == 0 || operation.wait.address != 0) &&
              (operation.signal.operation == CopyOperation::Signal::none ||
               operation.signal.address != 0),
          "the address to wait on or to signal is null");
  const bool is_single = operation.entry_count == 0;
  require(!is_single || operation.type != CopyOperation::Type::broadcast,
          "a broadcast has no list");
  const bool has_two_sizes = is_single && operation.type == CopyOperation::Type::swap;
  require(
      operation.reserved == 0 && operation.destination_size == (has_two_sizes ? operation.size : 0),
      "a reserved field is not 0, or the sizes of a swap differ");
  Signal::get(runtime, operation.completion_signal);
  std::vector<CopyOperation::Entry> entries = operation.entries();
  require(!entries.empty(), "a list is null");
  for (const CopyOperation::Entry& entry : entries) {
    require(entry.destination != 0 && entry.source != 0, "an address is null");
    runtime.objects.get<Agent>(entry.destination_agent);
    runtime.objects.get<Agent>(entry.source_agent);
  }
  return entries;
}

// The entries share the first one's engine, so that the last to be queued is the last to finish.
void submit_operation(Runtime& runtime, const CopyOperation& operation,
                      std::span<const CopyOperation::Entry> entries,
                      std::span<const hsa_signal_t> dependencies) {
  std::string engine;
  for (const CopyOperation::Entry& entry : entries) {
    const Route route(runtime, entry.destination_agent, entry.source_agent);
    const bool is_last = &entry == &entries.back();
    Task task{.completion = is_last ? operation.completion_signal : hsa_signal_t{}};
    task.duration += entry.size / route.speed();
    task.identity = {.destination = pointer_to(entry.destination),
                     .source = pointer_to(entry.source)};
    task.effect = [=, gpu = route.gpu()](Runtime& state) {
      move_entry(batch_mover(state, gpu), operation, entry);
      if (is_last) send_signal(batch_mover(state, gpu), operation);
    };
    if (engine.empty()) {
      task.dependencies = {dependencies.begin(), dependencies.end()};
      if (operation.wait.comparison != 0) {
        task.gate = [mover = batch_mover(runtime, route.gpu()), operation] {
          return wait_is_over(mover, operation);
        };
      }
      engine = route.engine(runtime, task);
    }
    submit_copy(runtime, engine, std::move(task));
  }
}

}  // namespace

// Nothing is queued unless every operation is valid.
hsa_status_t simulated::hsa_amd_memory_async_batch_copy(const void* list, uint32_t length,
                                                        uint32_t count,
                                                        const hsa_signal_t* dependencies) {
  require(list && length != 0, "there are no operations");
  require_dependencies(count, dependencies);
  const Locked runtime;
  for (const hsa_signal_t signal : std::span(dependencies, count)) Signal::get(*runtime, signal);
  std::vector<std::pair<CopyOperation, std::vector<CopyOperation::Entry>>> operations;
  for (const CopyOperation& operation :
       std::span(static_cast<const CopyOperation*>(list), length)) {
    operations.emplace_back(operation, checked_entries(*runtime, operation));
  }
  for (const auto& [operation, entries] : operations) {
    submit_operation(*runtime, operation, entries, {dependencies, count});
  }
  return HSA_STATUS_SUCCESS;
}

}  // namespace hsarr::mock
