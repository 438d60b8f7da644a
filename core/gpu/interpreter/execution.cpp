#include "core/gpu/interpreter/execution.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "core/base/sanitizer.h"
#include "core/gpu/interpreter/addresses.h"

namespace hsarr::gpu {
namespace {

// In instructions: a wave's turn, and a workgroup's.
constexpr int64_t kQuantum = 4096;
constexpr int64_t kTurn = 64 << 10;
constexpr uint64_t kLargestClaim = 128;

// Kernels find copies of their packet and their queue here, since a slot may be used again while
// its kernel runs. No process has memory there.
constexpr uint64_t kPacketAddress = 0xffff'0000'0000;
constexpr uint64_t kQueueAddress = kPacketAddress + 4096;

constexpr uint32_t kLargestLds = 64 << 10;
constexpr uint32_t kLargestScratch = 256 << 10;
constexpr uint64_t kLargestWorkgroup = 1024;

struct KernelDescriptor {
  uint32_t sizes[4];
  int64_t entry_offset;
  uint32_t reserved[5];
  uint32_t resources_3;
  uint32_t resources_1;
  uint32_t resources_2;
  uint16_t properties;
  uint16_t preload;
};

std::vector<uint32_t> wanted_registers(const Launch& launch, uint16_t properties) {
  constexpr uint32_t kSwizzled = 1U << 31;
  constexpr uint32_t kWordsByLane = 0x00ea4fac;
  const auto pair = [](uint64_t value) {
    return std::vector{static_cast<uint32_t>(value), static_cast<uint32_t>(value >> 32)};
  };
  const std::vector<uint32_t> offered[] = {
      {0, static_cast<uint32_t>(kScratchBuffer >> 32) | kSwizzled, UINT32_MAX, kWordsByLane},
      pair(kPacketAddress),
      pair(kQueueAddress),
      pair(launch.packet.arguments),
      pair(launch.index),
      pair(kScratchBuffer),
      {launch.packet.scratch_bytes}};
  std::vector<uint32_t> wanted;
  for (const std::vector<uint32_t>& registers : offered) {
    if ((properties & 1) != 0) wanted.insert(wanted.end(), registers.begin(), registers.end());
    properties >>= 1;
  }
  return wanted;
}

std::atomic<uint64_t> execution_count = 0;

}  // namespace

Execution::Execution(Launch launch, std::unique_ptr<Device> device)
    : launch_(std::move(launch)), device_(std::move(device)), number_(++execution_count) {
  const uint64_t seed = launch_.seed.value_or(0) * 0x9e3779b97f4a7c15;
  random_.seed(seed >> 32 ^ seed);
}

Window Execution::window_at(uint64_t address) {
  for (const Window own : {Window{kPacketAddress, sizeof launch_.packet,
                                  reinterpret_cast<uint64_t>(&launch_.packet), false},
                           Window{kQueueAddress, launch_.queue.size(),
                                  reinterpret_cast<uint64_t>(launch_.queue.data()), false}}) {
    if (own.holds(address, 1)) return own;
  }
  return device_->window_at(address);
}

void Execution::prepare(Core& core) {
  const DispatchPacket& packet = launch_.packet;
  KernelDescriptor descriptor{};
  read_memory(core, packet.kernel_object, &descriptor, sizeof descriptor);
  entry_ = packet.kernel_object + descriptor.entry_offset;
  const std::optional<Processor> processor = find_processor(launch_.processor);
  if (!processor) {
    Failure failure{
        Failure::Kind::unsupported,
        fmt::format("is for {}, and only gfx90a and gfx942 are known", launch_.processor)};
    read_memory(core, entry_, &failure.words.emplace_back(), sizeof(uint32_t));
    throw Failure(failure);
  }
  processor_ = *processor;

  const uint32_t registers = ((descriptor.resources_1 & 63) + 1) * 8;
  setup_ = {.user_registers = wanted_registers(launch_, descriptor.properties),
            .resources = descriptor.resources_2,
            .mode = (descriptor.resources_1 >> 12 & 0xff) |
                    (descriptor.resources_1 >> 21 & 1) << 8 |
                    (descriptor.resources_1 >> 23 & 1) << 9,
            .vectors = std::min(registers, ((descriptor.resources_3 & 63) + 1) * 4)};
  setup_.accumulators = std::min<uint32_t>(registers - setup_.vectors, kFirstAccumulator);
  const size_t fixed = setup_.user_registers.size();
  setup_.user_registers.resize(descriptor.resources_2 >> 1 & 31);
  // The oldest descriptors have other things in this field, but leave no registers over.
  if (const size_t preloaded = descriptor.preload & 127;
      preloaded != 0 && fixed + preloaded <= setup_.user_registers.size()) {
    read_memory(core, packet.arguments + 4 * (descriptor.preload >> 7),
                &setup_.user_registers[fixed], 4 * preloaded);
    entry_ += 256;  // past the code that loads them where the hardware cannot
  }

  size_grid(registers, descriptor.sizes[0]);
}

void Execution::size_grid(uint32_t registers, uint32_t needed_lds) {
  const DispatchPacket& packet = launch_.packet;
  uint64_t items = 1;
  __uint128_t groups = 1;
  for (size_t i = 0; i < group_counts_.size(); ++i) {
    // A dimension that is not in use may be left at 0.
    if (i >= (packet.setup & 3U) && packet.workgroup_size[i] * uint64_t{packet.grid_size[i]} == 0)
      launch_.packet.grid_size[i] = launch_.packet.workgroup_size[i] = 1;
    const uint64_t size = packet.workgroup_size[i];
    items *= size;
    groups *= group_counts_[i] = size == 0 ? 0 : (packet.grid_size[i] + size - 1) / size;
  }
  if (items > kLargestWorkgroup || packet.lds_bytes > kLargestLds ||
      packet.scratch_bytes > kLargestScratch) {
    unsupported("is given a larger workgroup, or more LDS or scratch memory, than a GPU has");
  }
  // It would read zeros. The oldest descriptors begin with their version, 1, in place of this size.
  if (needed_lds > std::max(packet.lds_bytes, 1U)) {
    throw Failure{Failure::Kind::memory_fault,
                  fmt::format("needs {} bytes of LDS, and its packet gives it {}", needed_lds,
                              packet.lds_bytes)};
  }
  group_count_ = std::min<__uint128_t>(groups, INT64_MAX);
  const size_t waves_of_a_unit = 4 * std::min(8U, 512 / registers);
  most_parked_ = launch_.compute_units *
                 std::max<size_t>(1, waves_of_a_unit / std::max<size_t>(1, items / kLanes));
}

std::unique_ptr<Workgroup> Execution::take(Core& core, Claim& claim) {
  if (claim.next == claim.end) {
    const std::lock_guard guard(lock_);
    // What was given up may be what all the parked ones wait for.
    const bool has_room =
        !given_up_.empty() || (started_ < group_count_ && parked_.size() < most_parked_);
    if (!parked_.empty() && (!has_room || (launch_.seed ? random_() : ++takes_) % 2 == 0)) {
      if (launch_.seed) std::swap(parked_.front(), parked_[random_() % parked_.size()]);
      std::unique_ptr<Workgroup> group = std::move(parked_.front());
      parked_.pop_front();
      return group;
    }
    if (!has_room) return nullptr;
    if (given_up_.empty()) {
      const uint64_t left = group_count_ - started_;
      claim.next = started_;
      claim.end = started_ += has_parked_ ? 1 : std::clamp<uint64_t>(left / 256, 1, kLargestClaim);
    } else {
      claim = given_up_.back();
      given_up_.pop_back();
    }
  }
  std::unique_ptr<Workgroup> group = std::move(core.spare_group);
  if (!group) group = std::make_unique<Workgroup>();
  group->start(*this, claim.next++);
  return group;
}

void Execution::give_up(Claim& claim) {
  if (claim.next != claim.end) given_up_.push_back(std::exchange(claim, {}));
}

size_t Execution::park(std::unique_ptr<Workgroup> group, Claim& claim) {
  const std::lock_guard guard(lock_);
  give_up(claim);
  parked_.push_back(std::move(group));
  has_parked_ = true;
  return parked_.size();
}

void Execution::count_finished(uint64_t groups, Claim& claim) {
  const std::lock_guard guard(lock_);
  give_up(claim);
  finished_ += groups;
  if (finished_ == group_count_) is_over_ = true;
}

bool Execution::run_workgroups(Core& core, int64_t budget) {
  const int64_t longest_turn = std::min(budget, kTurn);
  Claim claim;
  uint64_t finished = 0;
  size_t sleepers = 0;  // in a row
  bool has_worked = false;
  while (budget > 0 && !is_over()) {
    std::unique_ptr<Workgroup> group = take(core, claim);
    if (!group) break;
    int64_t quantum = kQuantum;
    int64_t turn = longest_turn;
    if (launch_.seed) {
      const std::lock_guard guard(lock_);
      quantum >>= random_() % 13;
      turn = quantum << random_() % 8;
      group->first_wave = random_();
    }
    budget -= turn;
    const Workgroup::Turn outcome = group->run(core, quantum, turn);
    budget += turn;
    sleepers = outcome == Workgroup::Turn::asleep ? sleepers + 1 : 0;
    has_worked |= sleepers == 0;
    if (outcome == Workgroup::Turn::finished) {
      ++finished;
      core.spare_group = std::move(group);
    } else if (sleepers > 2 * park(std::move(group), claim)) {
      break;
    }
  }
  count_finished(finished, claim);
  return has_worked || budget <= 0;
}

bool Execution::run_slice(Core& core, int64_t budget) {
  const UnseenBySanitizer unseen;
  const Core::Slice slice(core, *this);
  try {
    if (const std::lock_guard guard(lock_); !is_prepared_ && !is_over()) {
      prepare(core);
      is_prepared_ = true;
    }
    return is_over() || run_workgroups(core, budget);
  } catch (Failure& failure) {
    const std::lock_guard guard(lock_);
    if (!is_over()) failure_ = std::move(failure);
    is_over_ = true;
    return true;
  }
}

// Under a seed, time passes as it is looked at.
uint64_t Execution::nanoseconds() {
  if (!launch_.seed) return std::chrono::steady_clock::now().time_since_epoch().count();
  const std::lock_guard guard(lock_);
  return seeded_time_ += 1000;
}

uint64_t Execution::arrive(uint32_t others) {
  const std::lock_guard guard(lock_);
  if (arrived_++ < others) return generation_;
  arrived_ = 0;
  return generation_++;
}

}  // namespace hsarr::gpu
