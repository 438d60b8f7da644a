// What real ROCr over the stand-in cannot judge: exhaustion, misuse, scheduling, IPC, virtual
// memory and SVM.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "tests/simulator_memory/simulated_gpus.h"
#include "tests/support/headers.h"

namespace hsarr::mock {
namespace {

constexpr size_t kPage = 4096;
constexpr size_t kGiB = size_t{1} << 30;

class Memory : public SimulatedGpus {
 protected:
  static size_t size_of(hsa_agent_t agent) {
    size_t size = 0;
    EXPECT_OK(hsa_amd_memory_pool_get_info(pool_of(agent), HSA_AMD_MEMORY_POOL_INFO_SIZE, &size));
    return size;
  }
  static hsa_amd_pointer_info_t info_of(const void* pointer) {
    hsa_amd_pointer_info_t info{.size = sizeof info};
    EXPECT_OK(hsa_amd_pointer_info(pointer, &info, nullptr, nullptr, nullptr));
    return info;
  }
  static hsa_signal_t signal_at(hsa_signal_value_t value) {
    hsa_signal_t signal{};
    EXPECT_OK(hsa_signal_create(value, 0, nullptr, &signal));
    return signal;
  }
  static size_t resident_pages(char* start, size_t size) {
    std::vector<unsigned char> pages(size / kPage);
    EXPECT_EQ(mincore(start, size, pages.data()), 0);
    return std::count(pages.begin(), pages.end(), 1);
  }

  // Within gpu0, and complete unless the scheduler holds it.
  hsa_signal_t copy(void* to, const void* from, size_t size) {
    const hsa_signal_t done = signal_at(1);
    EXPECT_OK(hsa_amd_memory_async_copy(to, gpus[0], from, gpus[0], size, 0, nullptr, done));
    return done;
  }
};

TEST_F(Memory, APoolRunsOutAndRecovers) {
  const size_t size = size_of(gpus[0]);
  char* most = allocate(gpus[0], size - kPage);
  EXPECT_EQ(resident_pages(most, kGiB), 0U);
  allocate(gpus[0], 1);
  void* more = nullptr;
  EXPECT_EQ(hsa_amd_memory_pool_allocate(pool_of(gpus[0]), 1, 0, &more),
            HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  allocate(gpus[1], kGiB);
  EXPECT_OK(hsa_amd_memory_pool_free(most));
  allocate(gpus[0], kGiB);
  expect_refused(hsa_amd_memory_pool_allocate(pool_of(gpus[0]), SIZE_MAX, 0, &more),
                 HSA_STATUS_ERROR_INVALID_ALLOCATION);
}

TEST_F(Memory, FreeingTwiceOrInTheMiddleNamesTheAllocation) {
  char* memory = allocate(gpus[0], 100);
  EXPECT_EQ(hsa_memory_free(memory + 16), HSA_STATUS_ERROR_INVALID_ALLOCATION);
  EXPECT_NE(misuse().find("alloc#1+0x10 is not"), std::string::npos);
  EXPECT_EQ(leaks(), std::vector<std::string>{"alloc#1, made by hsa_amd_memory_pool_allocate"});
  EXPECT_OK(hsa_memory_free(memory));
  EXPECT_EQ(hsa_memory_free(memory), HSA_STATUS_ERROR_INVALID_ALLOCATION);
  EXPECT_NE(misuse().find("and hsa_memory_free destroyed"), std::string::npos);
}

TEST_F(Memory, ADeallocationCallbackMayReadTheMemoryAndCallTheApi) {
  char* memory = allocate(cpu, 100);
  memory[8] = 'x';
  std::string seen;
  const auto callback = [](void* pointer, void* data) {
    *static_cast<std::string*>(data) += *static_cast<char*>(pointer);
    EXPECT_EQ(hsa_memory_free(static_cast<char*>(pointer) - 8),
              HSA_STATUS_ERROR_INVALID_ALLOCATION);
  };
  EXPECT_OK(hsa_amd_register_deallocation_callback(memory + 8, callback, &seen));
  EXPECT_OK(hsa_amd_register_deallocation_callback(memory + 9, callback, &seen));
  EXPECT_OK(hsa_amd_deregister_deallocation_callback(memory + 9, callback));
  EXPECT_OK(hsa_memory_free(memory));
  EXPECT_EQ(seen, "x");
  EXPECT_EQ(take_misuse().size(), 1U);
}

TEST_F(Memory, LocksOverlapAndCount) {
  std::vector<char> host(1000);
  void* device = nullptr;
  EXPECT_OK(hsa_amd_memory_lock(host.data(), 1000, nullptr, 0, &device));
  EXPECT_OK(hsa_amd_memory_lock(host.data(), 1000, nullptr, 0, &device));
  EXPECT_OK(hsa_amd_memory_lock(&host[100], 10, nullptr, 0, &device));
  EXPECT_EQ(info_of(&host[105]).hostBaseAddress, &host[100]);
  EXPECT_OK(hsa_amd_memory_unlock(host.data()));
  EXPECT_EQ(info_of(&host[500]).hostBaseAddress, host.data());
  EXPECT_OK(hsa_amd_memory_unlock(host.data()));
  EXPECT_EQ(info_of(&host[500]).type, HSA_EXT_POINTER_TYPE_UNKNOWN);
}

TEST_F(Memory, AGpuReachesLockedMemoryAtTheAddressThatLockingReturned) {
  std::string host = "locked.......";
  void* pointer = nullptr;
  EXPECT_OK(hsa_amd_memory_lock(host.data(), host.size(), nullptr, 0, &pointer));
  char* device = static_cast<char*>(pointer);
  // HIP 5.2.3 aborts in hipHostUnregister if they are the same.
  EXPECT_EQ(device == host.data(), HSA_API_TABLE_MAJOR_VERSION >= 2);
  EXPECT_EQ(info_of(device + 1).hostBaseAddress, host.data());
  EXPECT_EQ(info_of(&host[1]).agentBaseAddress, device);
  copy(device + 7, device, 6);
  EXPECT_EQ(host, "locked.locked");
  EXPECT_OK(hsa_amd_memory_unlock(host.data()));
  if (device == host.data()) return;
  copy(device + 7, host.data(), 6);
  EXPECT_NE(misuse().find("hsa_amd_memory_unlock destroyed"), std::string::npos);
}

TEST_F(Memory, ACopyMovesItsBytesWhenTheSchedulerSaysSo) {
  struct Witness : Plugin {
    api::Word intercept(api::Function function, api::Word* args) override {
      return pass_on(Stage::log, function, args);
    }
    void work_completing(const DeviceWork& work) override {
      seen = static_cast<const char*>(work.destination);
    }
    std::string seen;
  } witness;
  char* memory = allocate(gpus[0], 100);
  std::memcpy(memory, "bytes", 6);
  run_stepped();
  attach(Stage::log, &witness);
  const hsa_signal_t done = copy(memory + 50, memory, 6);
  EXPECT_STREQ(memory + 50, "");
  EXPECT_TRUE(step());
  attach(Stage::log, nullptr);
  EXPECT_EQ(witness.seen, "bytes");
  EXPECT_EQ(hsa_signal_load_relaxed(done), 0);
}

TEST_F(Memory, CopiesQueueOnAGpusEngineButNotOnTheHost) {
  char* memory = allocate(gpus[0], 100);
  const hsa_signal_t gate = signal_at(1);
  for (const hsa_agent_t agent : {gpus[0], cpu}) {
    const hsa_signal_t second = signal_at(1);
    EXPECT_OK(
        hsa_amd_memory_async_copy(memory, agent, memory + 8, agent, 8, 1, &gate, signal_at(1)));
    EXPECT_OK(hsa_amd_memory_async_copy(memory, agent, memory + 8, agent, 8, 0, nullptr, second));
    EXPECT_EQ(hsa_signal_load_relaxed(second), agent.handle == cpu.handle ? 0 : 1);
  }
}

TEST_F(Memory, AStrayCopyIsReportedAndLeftUndone) {
  char* source = allocate(gpus[0], 2 * kPage);
  char* target = allocate(gpus[0], kPage);
  char* neighbour = allocate(gpus[0], kPage);
  std::memset(source, 1, 2 * kPage);
  copy(target, source, kPage + 1);
  EXPECT_EQ(misuse(),
            "an asynchronous copy writes 4097 bytes at alloc#2, where only 4096 are left");
  EXPECT_EQ(neighbour[0], 0);
  copy(target, reinterpret_cast<void*>(8), 1);
  EXPECT_EQ(misuse(), "an asynchronous copy reads 1 bytes at 0x8, where there is no memory");

  run_stepped();
  copy(target + 4, source, 4);
  EXPECT_OK(hsa_amd_memory_pool_free(target));
  settle();
  EXPECT_EQ(misuse(),
            "an asynchronous copy writes 4 bytes at alloc#2+0x4, which "
            "hsa_amd_memory_pool_allocate made and hsa_amd_memory_pool_free destroyed");
  expect_refused(hsa_memory_copy(source, target, 4), HSA_STATUS_ERROR_INVALID_ALLOCATION);
}

TEST_F(Memory, ACopyWithoutRightsIsReportedOnce) {
  char* own = allocate(gpus[0], 8);
  char* allowed = allocate(gpus[1], 8);
  char* forbidden = allocate(gpus[1], 8);
  own[0] = 'x';
  EXPECT_OK(hsa_amd_agents_allow_access(1, gpus.data(), nullptr, allowed));
  for (char* target : {allowed, forbidden, forbidden}) copy(target, own, 1);
  EXPECT_EQ(misuse(),
            "an asynchronous copy writes 1 bytes at alloc#3, which gpu0 has not been allowed to "
            "do, so a GPU may fault");
  EXPECT_EQ(forbidden[0], 'x');
}

TEST_F(Memory, ARectangleHasThreeDimensions) {
  char* from = allocate(gpus[0], 100);
  char* to = allocate(gpus[0], 100);
  std::memcpy(from, "abcdefghijklABCDEFGHIJKL", 24);
  std::memset(to, '.', 16);
  const hsa_pitched_ptr_t source{from, 4, 12};
  const hsa_pitched_ptr_t target{to, 4, 8};
  const hsa_dim3_t source_corner{1, 1, 0};
  const hsa_dim3_t target_corner{2, 0, 0};
  const hsa_dim3_t range{2, 2, 2};
  EXPECT_OK(hsa_amd_memory_async_copy_rect(&target, &target_corner, &source, &source_corner, &range,
                                           gpus[0], hsaDeviceToDevice, 0, nullptr, signal_at(1)));
  EXPECT_STREQ(to, "..fg..jk..FG..JK");
}

TEST_F(Memory, AnIpcAttachmentSharesTheBytesAndOutlivesTheOriginal) {
  const size_t size = size_of(gpus[0]);
  char* original = allocate(gpus[0], 3 * kPage);
  original[kPage] = 'a';
  hsa_amd_ipc_memory_t handle{};
  void* pointer = nullptr;
  EXPECT_OK(hsa_amd_ipc_memory_create(original, 3 * kPage, &handle));
  ASSERT_EQ(hsa_amd_ipc_memory_attach(&handle, 3 * kPage, 0, nullptr, &pointer),
            HSA_STATUS_SUCCESS);
  char* attached = static_cast<char*>(pointer);
  EXPECT_NE(attached, original);
  EXPECT_EQ(info_of(attached).type,
            HSARR_HEADERS >= 72 ? HSA_EXT_POINTER_TYPE_GRAPHICS : HSA_EXT_POINTER_TYPE_IPC);
  original[kPage + 1] = 'b';
  EXPECT_OK(hsa_memory_free(original));
  EXPECT_STREQ(attached + kPage, "ab");
  EXPECT_EQ(hsa_amd_memory_pool_allocate(pool_of(gpus[0]), size, 0, &pointer),
            HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  expect_refused(hsa_memory_free(attached), HSA_STATUS_ERROR_INVALID_ARGUMENT);
  EXPECT_OK(hsa_amd_ipc_memory_detach(attached));
  expect_refused(hsa_amd_ipc_memory_attach(&handle, 3 * kPage, 0, nullptr, &pointer),
                 HSA_STATUS_ERROR_INVALID_ARGUMENT);
  allocate(gpus[0], size);
}

TEST_F(Memory, SvmAttributesBelongToPages) {
  char* memory = allocate(cpu, 4 * kPage);
  const auto get = [&](size_t page, size_t pages, uint64_t attribute, uint64_t value = 0) {
    hsa_amd_svm_attribute_pair_t pair{attribute, value};
    EXPECT_OK(hsa_amd_svm_attributes_get(memory + page * kPage, pages * kPage, &pair, 1));
    return attribute == HSA_AMD_SVM_ATTRIB_ACCESS_QUERY ? pair.attribute : pair.value;
  };
  hsa_amd_svm_attribute_pair_t list[] = {
      {HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG, HSA_AMD_SVM_GLOBAL_FLAG_COARSE_GRAINED},
      {HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE, gpus[1].handle},
      {HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS, gpus[1].handle}};
  expect_refused(hsa_amd_svm_attributes_set(memory, kPage, list, 3),
                 HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS);
  EXPECT_OK(hsa_amd_svm_attributes_set(memory + kPage + 1, kPage, list, 2));
  EXPECT_EQ(get(1, 2, HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG), HSA_AMD_SVM_GLOBAL_FLAG_COARSE_GRAINED);
  EXPECT_EQ(get(3, 1, HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG), HSA_AMD_SVM_GLOBAL_FLAG_FINE_GRAINED);
  EXPECT_EQ(get(0, 2, HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG), HSA_AMD_SVM_GLOBAL_FLAG_INDETERMINATE);
  EXPECT_EQ(get(2, 1, HSA_AMD_SVM_ATTRIB_ACCESS_QUERY, gpus[1].handle),
            HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE);
  EXPECT_EQ(get(2, 1, HSA_AMD_SVM_ATTRIB_ACCESS_QUERY, gpus[0].handle),
            HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS);

  const hsa_signal_t done = signal_at(1);
  EXPECT_OK(hsa_amd_svm_prefetch_async(memory, kPage, gpus[1], 0, nullptr, done));
  EXPECT_EQ(hsa_signal_load_relaxed(done), 0);
  EXPECT_EQ(get(0, 1, HSA_AMD_SVM_ATTRIB_PREFETCH_LOCATION), gpus[1].handle);
  EXPECT_EQ(get(0, 2, HSA_AMD_SVM_ATTRIB_PREFETCH_LOCATION), 0U);
}

TEST_F(Memory, VirtualMemoryLivesWhileItIsMapped) {
#if HSA_API_TABLE_MAJOR_VERSION >= 2
  void* pointer = nullptr;
  hsa_amd_vmem_alloc_handle_t handle{};
  ASSERT_EQ(hsa_amd_vmem_address_reserve(&pointer, 3 * kPage, 0, 0), HSA_STATUS_SUCCESS);
  char* base = static_cast<char*>(pointer);
  EXPECT_OK(hsa_amd_vmem_handle_create(pool_of(gpus[0]), kPage, MEMORY_TYPE_PINNED, 0, &handle));
  EXPECT_OK(hsa_amd_vmem_map(base, kPage, 0, handle, 0));
  EXPECT_OK(hsa_amd_vmem_map(base + kPage, kPage, 0, handle, 0));
  expect_refused(hsa_amd_vmem_map(base, kPage, 0, handle, 0), HSA_STATUS_ERROR_INVALID_ARGUMENT);
  expect_refused(hsa_amd_vmem_map(base + 3 * kPage, kPage, 0, handle, 0),
                 HSA_STATUS_ERROR_INVALID_ARGUMENT);
  const hsa_amd_memory_access_desc_t wish{HSA_ACCESS_PERMISSION_RW, gpus[0]};
  EXPECT_OK(hsa_amd_vmem_set_access(base, 2 * kPage, &wish, 1));
  hsa_access_permission_t permission{};
  EXPECT_OK(hsa_amd_vmem_get_access(base + kPage + 1, &permission, gpus[0]));
  EXPECT_EQ(permission, HSA_ACCESS_PERMISSION_RW);

  int file = -1;
  hsa_amd_vmem_alloc_handle_t imported{};
  EXPECT_OK(hsa_amd_vmem_export_shareable_handle(&file, handle, 0));
  EXPECT_OK(hsa_amd_vmem_import_shareable_handle(file, &imported));
  close(file);
  EXPECT_OK(hsa_amd_vmem_handle_release(imported));
  EXPECT_OK(hsa_amd_vmem_handle_release(handle));
  expect_refused(hsa_amd_vmem_handle_release(handle), HSA_STATUS_ERROR_INVALID_ALLOCATION);

  copy(base + kPage - 2, "wrap", 4);  // across both views of the one page
  EXPECT_STREQ(base, "ap");
  copy(base + 2 * kPage - 2, "over", 4);
  EXPECT_NE(misuse().find("only 2 are left"), std::string::npos);
  expect_refused(hsa_amd_vmem_address_free(base, 3 * kPage), HSA_STATUS_ERROR_RESOURCE_FREE);
  EXPECT_OK(hsa_amd_vmem_unmap(base, kPage));
  EXPECT_OK(hsa_amd_vmem_unmap(base + kPage, kPage));
  EXPECT_OK(hsa_amd_vmem_address_free(base, 3 * kPage));
  allocate(gpus[0], size_of(gpus[0]));
#else
  GTEST_SKIP() << "ROCm 5 has no virtual memory API";
#endif
}

}  // namespace
}  // namespace hsarr::mock
