// Executes a dispatch for gfx90a or gfx942 on the host.
//
// Instructions are data: instructions.def gives each one's encoding, its operands' types and the
// function of one lane, and a family's template makes the rest. A Core decodes them once, and runs
// one Wave at a time. Nothing here knows HSA's objects; memory comes from a Device.
//
// Execution goes in *slices*, on any threads and on several at once. A slice takes workgroups in
// order. One that sleeps or runs long is *parked*, and stays resident while later ones start, as
// many as the GPU would hold. So workgroups may wait for each other, and for the host.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <random>

#include "core/gpu/interpreter/core.h"
#include "core/gpu/interpreter/samples.h"

namespace hsarr::gpu {

// The first bytes of an AQL packet, which kernels read too.
struct DispatchPacket {
  uint16_t header;
  uint16_t setup;
  std::array<uint16_t, 3> workgroup_size;
  std::array<uint32_t, 3> grid_size;
  uint32_t scratch_bytes;  // of a work-item
  uint32_t lds_bytes;
  uint64_t kernel_object;
  uint64_t arguments;
  uint64_t rest[2];
};

struct Launch {
  std::string processor;
  uint32_t compute_units = 1;
  DispatchPacket packet{};
  uint64_t index = 0;             // of the packet in its queue
  std::array<char, 256> queue{};  // the start of its amd_queue_t
  // With one, and one slice at a time, waves run in an order of its own that repeats.
  std::optional<uint64_t> seed;
  uint64_t sampling_microseconds = 0;
};

// What a kernel's descriptor asks of a new wave.
struct WaveSetup {
  std::vector<uint32_t> user_registers;
  uint32_t resources = 0;  // COMPUTE_PGM_RSRC2
  uint32_t mode = 0;
  uint32_t vectors = 0;
  uint32_t accumulators = 0;
};

// The address that scratch memory has in a buffer's descriptor. No process has memory there.
constexpr uint64_t kScratchBuffer = 0xfffe'0000'0000;

class Execution {
 public:
  Execution(Launch launch, std::unique_ptr<Device> device);

  // Runs about so many instructions. False if it could only wait, for the host or another slice.
  bool run_slice(Core& core, int64_t budget);
  // Slices that are under way still end first.
  void cancel() { is_over_ = true; }

  bool is_over() const { return is_over_.load(std::memory_order_acquire); }
  // Once it is over.
  const std::optional<Failure>& failure() const { return failure_; }
  const Launch& launch() const { return launch_; }
  WaveSamples& samples() { return samples_; }

  // For waves.
  uint64_t number() const { return number_; }
  Processor processor() const { return processor_; }
  uint64_t entry() const { return entry_; }
  const WaveSetup& setup() const { return setup_; }
  const std::array<uint32_t, 3>& group_counts() const { return group_counts_; }
  uint32_t scratch_bytes() const { return (launch_.packet.scratch_bytes + 15) / 16 * 16; }
  Device& device() const { return *device_; }
  Window window_at(uint64_t address);
  uint64_t nanoseconds();
  // The barrier of all waves, which opens when `others` more have come. Arriving gives the
  // generation that is to end.
  uint64_t arrive(uint32_t others);
  uint64_t generation() const { return generation_.load(std::memory_order_acquire); }

 private:
  // Workgroups that a slice has claimed and not yet started, by their numbers. Short ones are
  // claimed many at a time, so that cores do not write to the same cache lines.
  struct Claim {
    uint64_t next = 0;
    uint64_t end = 0;
  };

  void prepare(Core& core);
  void size_grid(uint32_t registers, uint32_t needed_lds);
  bool run_workgroups(Core& core, int64_t budget);
  std::unique_ptr<Workgroup> take(Core& core, Claim& claim);
  // These give the claim up.
  size_t park(std::unique_ptr<Workgroup> group, Claim& claim);
  void count_finished(uint64_t groups, Claim& claim);
  void give_up(Claim& claim);

  Launch launch_;
  std::unique_ptr<Device> device_;
  uint64_t number_;
  Processor processor_{};
  uint64_t entry_ = 0;
  WaveSetup setup_;
  std::array<uint32_t, 3> group_counts_{};
  uint64_t group_count_ = 0;
  size_t most_parked_ = 0;
  std::atomic<bool> is_over_ = false;

  WaveSamples samples_{launch_.sampling_microseconds};

  alignas(64) std::mutex lock_;  // for all below
  bool is_prepared_ = false;
  bool has_parked_ = false;  // ever
  uint64_t started_ = 0;
  std::deque<std::unique_ptr<Workgroup>> parked_;
  std::vector<Claim> given_up_;
  uint64_t finished_ = 0;
  uint64_t takes_ = 0;
  uint32_t arrived_ = 0;
  std::atomic<uint64_t> generation_ = 0;
  uint64_t seeded_time_ = 0;
  std::minstd_rand random_;
  std::optional<Failure> failure_;
};

}  // namespace hsarr::gpu
