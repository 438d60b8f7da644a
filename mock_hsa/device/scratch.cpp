#include "mock_hsa/device/scratch.h"

#include <hsarr/api/slots.h>

#include "mock_hsa/device/scheduler.h"

namespace hsarr::mock {
namespace {

constexpr uint64_t kLargestKeptScratch = 140 << 20;
constexpr uint64_t kScratchWavesOfAUnit = 32;

// In the order of their kinds, which count from 1.
constexpr api::Function kScratchListeners[] = {
    api::Function::hsa_amd_tool_scratch_event_alloc_start,
    api::Function::hsa_amd_tool_scratch_event_alloc_end,
    api::Function::hsa_amd_tool_scratch_event_free_start,
    api::Function::hsa_amd_tool_scratch_event_free_end,
    api::Function::hsa_amd_tool_scratch_event_async_reclaim_start,
    api::Function::hsa_amd_tool_scratch_event_async_reclaim_end};

// Of the end of an allocation. Every other event's struct is a beginning of this one.
struct ToolEvent {
  uint32_t kind;
  const hsa_queue_t* queue;
  uint32_t flags;
  uint64_t dispatch_id;
  size_t size;
  size_t slots;
};

void* scratch_listener(api::Function function) {
  void** const slot = api::find_slot(live_table(), function);
  return slot ? *slot : nullptr;
}

uint64_t divided_up(uint64_t value, uint64_t divisor) { return round_up(value, divisor) / divisor; }

// Workgroups go to the shader engines in rounds, and some engines may have one compute unit more.
uint64_t waves_of(const hsa_kernel_dispatch_packet_t& packet, uint64_t lanes, uint64_t units,
                  uint64_t engines) {
  const uint64_t sizes[] = {packet.workgroup_size_x, packet.workgroup_size_y,
                            packet.workgroup_size_z};
  const uint64_t grid[] = {packet.grid_size_x, packet.grid_size_y, packet.grid_size_z};
  uint64_t groups = 1;
  uint64_t items = 1;
  for (size_t axis = 0; axis < std::size(sizes); ++axis) {
    const uint64_t size = std::max<uint64_t>(sizes[axis], 1);
    groups = std::min<uint64_t>(groups * divided_up(std::max<uint64_t>(grid[axis], 1), size),
                                UINT32_MAX);
    items *= size;
  }
  const uint64_t spare_units = units % engines;
  const uint64_t rounds = spare_units == 0 ? 0 : groups / units;
  return (divided_up(groups - rounds * spare_units, engines) + rounds) * engines *
         divided_up(items, lanes);
}

}  // namespace

std::function<bool()> post_scratch_news(Runtime& runtime, const ScratchNews& news) {
  const auto is_over = std::make_shared<bool>(false);
  const auto tell = [news, is_over](Locked& locked) {
    locked.while_unlocked([&] {
      for (const uint32_t side : {0, 1}) {
        const uint32_t at = 2 * static_cast<uint32_t>(news.event) + side;
        // ROCr decides that an allocation is for one dispatch only after it has begun.
        ToolEvent event{at + 1,        news.queue, news.is_for_one_dispatch && at != 0,
                        news.dispatch, news.bytes, news.waves};
        if (void* const listener = scratch_listener(kScratchListeners[at]))
          reinterpret_cast<hsa_status_t (*)(void*)>(listener)(&event);
      }
    });
    *is_over = true;
  };
  const std::string queue = runtime.objects.name_of(api::Type::queue, api::to_word(news.queue));
  runtime.part<Scheduler>().post("scratch memory of " + queue, tell);
  return [is_over] { return *is_over; };
}

std::function<bool()> Scratch::before_dispatch(Runtime& runtime, const Agent& gpu,
                                               const hsa_queue_t* queue,
                                               const hsa_kernel_dispatch_packet_t& packet,
                                               uint64_t index) {
  if (packet.private_segment_size <= bytes_of_a_lane_ ||
      std::ranges::none_of(kScratchListeners, scratch_listener))
    return {};
  const auto at_least_1 = [&](uint32_t attribute) {
    return std::max<uint64_t>(gpu.attribute<uint32_t>(attribute), 1);
  };
  const uint64_t lanes = at_least_1(HSA_AGENT_INFO_WAVEFRONT_SIZE);
  const uint64_t units = at_least_1(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT);
  const uint64_t engines = at_least_1(HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES);
  const uint64_t all_waves = round_up(units, engines) * kScratchWavesOfAUnit;
  const uint64_t waves = std::min(waves_of(packet, lanes, units, engines), all_waves);
  const uint64_t bytes_of_a_wave = round_up(packet.private_segment_size * lanes, 1024);
  bytes_of_a_lane_ = bytes_of_a_wave / lanes;
  is_for_one_dispatch_ = bytes_of_a_wave * all_waves > kLargestKeptScratch;
  const uint64_t bytes =
      round_up(bytes_of_a_wave * (is_for_one_dispatch_ ? waves : all_waves), kPageSize);
  return post_scratch_news(
      runtime, {ScratchEvent::allocation, queue, is_for_one_dispatch_, index, bytes, waves});
}

void Scratch::after_dispatch(Runtime& runtime, const hsa_queue_t* queue) {
  if (!std::exchange(is_for_one_dispatch_, false)) return;
  bytes_of_a_lane_ = 0;
  post_scratch_news(runtime, {ScratchEvent::release, queue, true});
}

}  // namespace hsarr::mock
