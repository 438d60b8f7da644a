// Copies and fills, and the fault when one goes astray.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>

#include "tests/conformance/runtime.h"
#include "tests/support/headers.h"

namespace hsarr::conformance {
namespace {

constexpr size_t kWords = 20'000;
constexpr size_t kBytes = kWords * sizeof(uint32_t);

class Copies : public Runtime {
 protected:
  void SetUp() override {
    ASSERT_NO_FATAL_FAILURE(Runtime::SetUp());
    in = allocate<uint32_t>(host_pool, kWords);
    out = allocate<uint32_t>(host_pool, kWords);
    device = allocate<uint32_t>(gpu_pool, kWords);
    std::iota(in, in + kWords, 1);
    std::fill_n(out, kWords, 0);
  }

  bool arrived() const { return std::equal(in, in + kWords, out); }

  uint32_t* in = nullptr;
  uint32_t* out = nullptr;
  uint32_t* device = nullptr;
};

TEST_F(Copies, SynchronousOnesReachEveryKindOfMemory) {
  std::vector<uint32_t> pageable(kWords);
  std::vector<uint32_t> also_pageable(kWords);
  void* from = in;
  for (void* to : std::initializer_list<void*>{
           device, allocate(gpu_pool, kBytes), allocate(other_gpu_pool, kBytes), pageable.data(),
           also_pageable.data(), allocate(gpu_pool, kBytes), out}) {
    EXPECT_OK(hsa_memory_copy(to, std::exchange(from, to), kBytes));
  }
  EXPECT_TRUE(arrived());

  std::array<char, 8> text{"-------"};
  EXPECT_OK(hsa_memory_copy(reinterpret_cast<char*>(device) + 1, "abcde", 5));
  EXPECT_OK(hsa_memory_copy(&text[1], reinterpret_cast<char*>(device) + 2, 3));
  EXPECT_STREQ(text.data(), "-bcd---");
  EXPECT_OK(hsa_memory_copy(device, in, 0));
  EXPECT_ERROR(hsa_memory_copy(nullptr, in, 4), INVALID_ARGUMENT);
  EXPECT_ERROR(hsa_memory_copy(device, nullptr, 0), INVALID_ARGUMENT);
}

TEST_F(Copies, FillsCountWords) {
  for (uint32_t* target : {device, in}) {
    EXPECT_OK(hsa_amd_memory_fill(target, 7, kWords));
    EXPECT_OK(hsa_amd_memory_fill(target + 1, 0xabcd0123, 2));
    EXPECT_OK(hsa_memory_copy(out, target, kBytes));
    EXPECT_EQ(std::vector(out, out + 4), (std::vector<uint32_t>{7, 0xabcd0123, 0xabcd0123, 7}));
    EXPECT_EQ(out[kWords - 1], 7U);
  }
  AGREE(hsa_amd_memory_fill(device, 0, 0));
  AGREE(hsa_amd_memory_fill(nullptr, 0, 1));
  AGREE(hsa_amd_memory_fill(reinterpret_cast<char*>(device) + 1, 0, 1));
  AGREE(hsa_amd_memory_fill(not_an_object(), 0, 1));
  AGREE(hsa_amd_memory_fill(in, 0, kWords * 100));
}

TEST_F(Copies, AsynchronousOnesWaitForTheirDependencies) {
  void* peer = allocate(other_gpu_pool, kBytes);
  void* staging = allocate(host_pool, kBytes);
  const std::array gates{make_signal(), make_signal(-1)};
  const std::array steps{make_signal(), make_signal(), make_signal(), make_signal(5)};
  EXPECT_OK(hsa_amd_memory_async_copy(device, gpu, in, cpu, kBytes, 2, gates.data(), steps[0]));
  EXPECT_OK(
      hsa_amd_memory_async_copy(peer, other_gpu, device, gpu, kBytes, 1, steps.data(), steps[1]));
  EXPECT_OK(
      hsa_amd_memory_async_copy(staging, cpu, peer, other_gpu, kBytes, 1, &steps[1], steps[2]));
  EXPECT_OK(hsa_amd_memory_async_copy(out, cpu, staging, cpu, kBytes, 1, &steps[2], steps[3]));
  for (const hsa_signal_t gate : gates) {
    EXPECT_TRUE(stays(steps[0]));
    hsa_signal_store_screlease(gate, 0);
  }
  ASSERT_TRUE(reaches(steps[3], 4));
  EXPECT_TRUE(arrived());
}

TEST_F(Copies, LockedMemoryIsReachedByItsAgentAddress) {
  std::vector<uint32_t> pageable(kWords);
  void* locked = nullptr;
  ASSERT_OK(hsa_amd_memory_lock(pageable.data(), kBytes, &gpu, 1, &locked));
  EXPECT_OK(hsa_memory_copy(device, in, kBytes));
  const hsa_signal_t done = make_signal();
  EXPECT_OK(hsa_amd_memory_async_copy(locked, cpu, device, gpu, kBytes, 0, nullptr, done));
  ASSERT_TRUE(reaches(done));
  EXPECT_OK(hsa_amd_memory_unlock(pageable.data()));
  EXPECT_TRUE(std::equal(in, in + kWords, pageable.begin()));
}

TEST_F(Copies, AsynchronousMisuse) {
  const hsa_signal_t done = make_signal();
  const auto bad = bad_magic<hsa_signal_t>();
  AGREE(hsa_amd_memory_async_copy(nullptr, gpu, in, cpu, 4, 0, nullptr, done));
  AGREE(hsa_amd_memory_async_copy(device, gpu, nullptr, cpu, 4, 0, nullptr, done));
  AGREE(hsa_amd_memory_async_copy(device, {}, in, cpu, 4, 0, nullptr, done));
  AGREE(hsa_amd_memory_async_copy(device, gpu, in, {}, 4, 0, nullptr, done));
  AGREE(hsa_amd_memory_async_copy(device, gpu, in, cpu, 4, 1, nullptr, done));
  AGREE(hsa_amd_memory_async_copy(device, gpu, in, cpu, 4, 0, &done, done));
  AGREE(hsa_amd_memory_async_copy(device, gpu, in, cpu, 4, 1, &bad, done));
  AGREE(hsa_amd_memory_async_copy(device, gpu, in, cpu, 4, 0, nullptr, {}));
  EXPECT_OK(hsa_amd_memory_async_copy(device, gpu, in, cpu, 0, 0, nullptr, done));
  EXPECT_TRUE(stays(done)) << "a copy of nothing never signals";
}

TEST_F(Copies, Rectangles) {
  const hsa_pitched_ptr_t source{in, 64, 256};
  const hsa_pitched_ptr_t target{device, 16, 48};
  const hsa_dim3_t from{8, 1, 1};
  const hsa_dim3_t to{4, 0, 0};
  const hsa_signal_t done = make_signal();
  const auto copy = [&](const hsa_pitched_ptr_t* into, hsa_dim3_t range, hsa_agent_t agent,
                        hsa_amd_copy_direction_t way) {
    return hsa_amd_memory_async_copy_rect(into, &to, &source, &from, &range, agent, way, 0, nullptr,
                                          done);
  };
  const hsa_pitched_ptr_t misaligned{device, 17, 51};
  AGREE(copy(nullptr, {8, 2, 2}, gpu, hsaHostToDevice));
  AGREE(copy(&target, {8, 2, 2}, cpu, hsaHostToDevice));
  AGREE(copy(&target, {8, 2, 2}, gpu, hsaHostToHost));
  AGREE(copy(&target, {16, 2, 2}, gpu, hsaHostToDevice));
  AGREE(copy(&target, {8, 4, 2}, gpu, hsaHostToDevice));
  AGREE(copy(&misaligned, {8, 2, 2}, gpu, hsaHostToDevice));
  AGREE(copy(&target, {8, 0, 2}, gpu, hsaHostToDevice));
  EXPECT_TRUE(stays(done));

  EXPECT_OK(hsa_amd_memory_fill(device, 0, kWords));
  EXPECT_OK(copy(&target, {8, 2, 2}, gpu, hsaHostToDevice));
  ASSERT_TRUE(reaches(done));
  EXPECT_OK(hsa_memory_copy(out, device, kBytes));
  EXPECT_EQ(std::vector(out, out + 20),
            (std::vector<uint32_t>{0, 83, 84, 0,   0,   99, 100, 0,   0,   0,
                                   0, 0,  0,  147, 148, 0,  0,   163, 164, 0}));
}

TEST_F(Copies, AreTimedWhenAsked) {
  hsa_amd_profiling_async_copy_time_t time{};
  EXPECT_EQ(hsa_amd_profiling_get_async_copy_time(make_signal(), &time), HSA_STATUS_ERROR);
  AGREE(hsa_amd_profiling_get_async_copy_time({}, &time));
  AGREE(hsa_amd_profiling_get_async_copy_time(make_signal(), nullptr));
  ASSERT_OK(hsa_amd_profiling_async_copy_enable(true));
  const uint64_t slack = ticks_in(1);  // for the conversion between the two clocks
  for (const auto& [to, agent] : {std::pair(device, gpu), std::pair(out, cpu)}) {
    const hsa_signal_t done = make_signal();
    const uint64_t before = now();
    EXPECT_OK(hsa_amd_memory_async_copy(to, agent, in, cpu, kBytes, 0, nullptr, done));
    ASSERT_TRUE(reaches(done));
    if (HSARR_HEADERS == 52 && to == out) {
      AGREE_EXCEPT("host-copy-time", hsa_amd_profiling_get_async_copy_time(done, &time));
      continue;
    }
    ASSERT_OK(hsa_amd_profiling_get_async_copy_time(done, &time));
    EXPECT_GE(time.start + slack, before);
    EXPECT_GE(time.end, time.start);
    EXPECT_LE(time.end, now() + slack);
  }
  EXPECT_OK(hsa_amd_profiling_async_copy_enable(false));
}

#if HSARR_HEADERS >= 63
TEST_F(Copies, OnAChosenEngine) {
  for (const hsa_agent_t to : {cpu, gpu, other_gpu}) {
    for (const hsa_agent_t from : {cpu, gpu}) {
      if (to.handle == cpu.handle && from.handle == cpu.handle)
        continue;  // ROCr takes it for a GPU
      uint32_t engines = 0;
      AGREE_ON(name_of(from) + " to " + name_of(to),
               hsa_amd_memory_copy_engine_status(to, from, &engines));
      // The first two are on PCIe. rocminfo does not say how many xGMI engines follow.
      AGREE_ON(name_of(from) + " to " + name_of(to), engines & 3);
    }
  }
  const hsa_signal_t up = make_signal();
  const hsa_signal_t down = make_signal();
  const auto upload = [&](void* to, int engine) {
    return hsa_amd_memory_async_copy_on_engine(to, gpu, in, cpu, kBytes, 0, nullptr, up,
                                               static_cast<hsa_amd_sdma_engine_id_t>(engine),
                                               false);
  };
  AGREE(upload(nullptr, HSA_AMD_SDMA_ENGINE_0));
  AGREE(upload(device, HSA_AMD_SDMA_ENGINE_15));
  EXPECT_OK(upload(device, HSA_AMD_SDMA_ENGINE_0));
  EXPECT_OK(hsa_amd_memory_async_copy_on_engine(out, cpu, device, gpu, kBytes, 1, &up, down,
                                                HSA_AMD_SDMA_ENGINE_1, true));
  ASSERT_TRUE(reaches(down));
  EXPECT_TRUE(arrived());
}
#endif

#if HSARR_HEADERS >= 70
TEST_F(Copies, PreferredEngines) {
  for (const hsa_agent_t to : {cpu, gpu, other_gpu, hsa_agent_t{}}) {
    for (const hsa_agent_t from : {cpu, gpu}) {
      if (to.handle == cpu.handle && from.handle == cpu.handle) continue;
      AGREE_ON(name_of(from) + " to " + name_of(to), bytes_from([&](void* mask) {
                 return hsa_amd_memory_get_preferred_copy_engine(to, from,
                                                                 static_cast<uint32_t*>(mask));
               }));
    }
  }
}
#endif

#if HSARR_HEADERS >= 72
TEST_F(Copies, BetweenAFileAndAGpu) {
  const hsa_amd_ais_file_handle_t file{.fd = memfd_create("data", 0)};
  ASSERT_EQ(write(file.fd, "0123456789", 10), 10);
  const auto outcome = [&](auto* move, hsa_amd_ais_file_handle_t which, void* memory,
                           uint64_t size) {
    uint64_t moved = 99;
    int32_t error = 99;
    const hsa_status_t status = move(which, memory, size, 4, &moved, &error);
    return std::tuple(status, moved, error);
  };
  auto* bytes = allocate<char>(gpu_pool, 4096);
  AGREE(outcome(hsa_amd_ais_file_read, file, bytes + 1, 100));
  AGREE(outcome(hsa_amd_ais_file_write, file, bytes + 3, 2));
  std::string text(10, '?');
  EXPECT_EQ(pread(file.fd, text.data(), text.size(), 0), 10);
  EXPECT_EQ(text, "0123676789");
  AGREE(outcome(hsa_amd_ais_file_read, file, nullptr, 1));
  AGREE(outcome(hsa_amd_ais_file_read, file, bytes, 0));
  AGREE(outcome(hsa_amd_ais_file_read, file, not_an_object(), 1));
  AGREE(outcome(hsa_amd_ais_file_read, {.fd = -1}, bytes, 1));
  close(file.fd);
}
#endif

// After a fault ROCr cannot go on, so each of these has a process to itself.
TEST_F(Copies, AFaultAbortsUnlessAHandlerAcceptsIt) {
  static std::atomic<bool> told;
  static hsa_amd_event_t event;
  const auto handler = [](const hsa_amd_event_t* given, void* verdict) {
    event = *given;
    told = true;
    return *static_cast<hsa_status_t*>(verdict);
  };
  const auto fault = [&](void* target, hsa_status_t verdict) {
    hsa_amd_register_system_event_handler(handler, &verdict);
    const hsa_signal_t done = make_signal();
    hsa_amd_memory_async_copy(target, cpu, device, gpu, 4, 0, nullptr, done);
    eventually(
        [&] { return told || (target == not_an_object() && hsa_signal_load_relaxed(done) == 0); });
    if (verdict != HSA_STATUS_SUCCESS) eventually([] { return false; });
    const bool as_it_was =
        told && event.event_type == HSA_AMD_GPU_MEMORY_FAULT_EVENT &&
        event.memory_fault.agent.handle == gpu.handle &&
        event.memory_fault.fault_reason_mask == HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT &&
        event.memory_fault.virtual_address == reinterpret_cast<uint64_t>(target);
    _exit(as_it_was ? 0 : 1);
  };
  void* nowhere = reinterpret_cast<void*>(0x2000);
  EXPECT_EQ(fate_of([&] { fault(nowhere, HSA_STATUS_SUCCESS); }), "exit 0");
  expect_fatal([&] { fault(nowhere, HSA_STATUS_ERROR); });
  AGREE_EXCEPT("unlocked-memory", fate_of([&] { fault(not_an_object(), HSA_STATUS_SUCCESS); }));
  static hsa_status_t accept = HSA_STATUS_SUCCESS;  // the handler may hear of the shutdown
  EXPECT_OK(hsa_amd_register_system_event_handler(handler, &accept));
  AGREE(hsa_amd_register_system_event_handler(handler, &accept));
}

}  // namespace
}  // namespace hsarr::conformance
