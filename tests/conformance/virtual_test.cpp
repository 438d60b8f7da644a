// Virtual memory: addresses and memory that are made apart, and joined by mapping.
#include <unistd.h>

#include <array>
#include <set>

#include "tests/conformance/runtime.h"
#include "tests/support/headers.h"

#if HSARR_HEADERS >= 63
namespace hsarr::conformance {
namespace {

constexpr size_t kRangeSize = 4 << 20;

class VirtualMemory : public Runtime {
 protected:
  // What hsa_amd_pointer_info says, with addresses counted from `base`.
  std::string describe(void* base, size_t offset) {
    hsa_amd_pointer_info_t info{.size = sizeof info};
    uint32_t count = 0;
    hsa_agent_t* agents = nullptr;
    EXPECT_OK(
        hsa_amd_pointer_info(static_cast<char*>(base) + offset, &info, malloc, &count, &agents));
    if (info.type == HSA_EXT_POINTER_TYPE_UNKNOWN) return "unknown";
    const auto place = [&](void* address) {
      return address ? std::to_string(static_cast<char*>(address) - static_cast<char*>(base))
                     : "null";
    };
    std::string text = "type " + std::to_string(info.type) + ", host " +
                       place(info.hostBaseAddress) + ", agent " + place(info.agentBaseAddress) +
                       ", size " + std::to_string(info.sizeInBytes) + ", owner " +
                       name_of(info.agentOwner) + ", flags " + std::to_string(info.global_flags);
#if HSARR_HEADERS >= 72
    if (info.registered) text += ", registered";
#endif
    std::set<std::string> users;
    for (uint32_t i = 0; i < count; ++i) users.insert(name_of(agents[i]));
    free(agents);
    return text + ", reached by " + testing::PrintToString(users);
  }
};

using Handle = hsa_amd_vmem_alloc_handle_t;

TEST_F(VirtualMemory, ReservingAddresses) {
  void* range = nullptr;
  constexpr uint64_t kAlignment = 64 << 20;
  AGREE(hsa_amd_vmem_address_reserve(&range, 0, 0, 0));
  ASSERT_OK(hsa_amd_vmem_address_reserve_align(&range, kRangeSize, 0, kAlignment, 0));
  EXPECT_EQ(reinterpret_cast<uint64_t>(range) % kAlignment, 0U);
  AGREE(describe(range, 0));
  AGREE(describe(range, 8192));
  AGREE(describe(range, kRangeSize - 1));
  AGREE(hsa_amd_vmem_address_free(range, kRangeSize / 2));
  AGREE(hsa_amd_vmem_address_free(not_an_object(), kRangeSize));
  AGREE(hsa_amd_vmem_address_free(nullptr, kRangeSize));
  EXPECT_OK(hsa_amd_vmem_address_free(range, kRangeSize));
}

TEST_F(VirtualMemory, VirtualMemoryHandles) {
  Handle handle{};
  AGREE(hsa_amd_vmem_handle_create(gpu_pool, 0, MEMORY_TYPE_NONE, 0, &handle));
  AGREE(hsa_amd_vmem_handle_create(gpu_pool, 100, MEMORY_TYPE_NONE, 0, &handle));
  AGREE(hsa_amd_vmem_handle_create({}, kRangeSize, MEMORY_TYPE_NONE, 0, &handle));
  AGREE(hsa_amd_vmem_handle_create(gpu_pool, kRangeSize, unknown<hsa_amd_memory_type_t>(), 0,
                                   &handle));
  ASSERT_OK(hsa_amd_vmem_handle_create(gpu_pool, kRangeSize, MEMORY_TYPE_PINNED, 0, &handle));
  hsa_amd_memory_pool_t pool{};
  hsa_amd_memory_type_t type{};
  EXPECT_OK(hsa_amd_vmem_get_alloc_properties_from_handle(handle, &pool, &type));
  EXPECT_EQ(pool.handle, gpu_pool.handle);
  EXPECT_EQ(type, MEMORY_TYPE_PINNED);
  AGREE(hsa_amd_vmem_get_alloc_properties_from_handle({}, &pool, &type));

  int descriptor = -1;
  Handle imported{};
  AGREE(hsa_amd_vmem_export_shareable_handle(&descriptor, {}, 0));
  AGREE(hsa_amd_vmem_import_shareable_handle(-1, &imported));
  ASSERT_OK(hsa_amd_vmem_export_shareable_handle(&descriptor, handle, 0));
  EXPECT_OK(hsa_amd_vmem_import_shareable_handle(descriptor, &imported));
  EXPECT_EQ(close(descriptor), 0);
  EXPECT_OK(hsa_amd_vmem_handle_release(imported));
  EXPECT_OK(hsa_amd_vmem_handle_release(handle));
  AGREE(hsa_amd_vmem_handle_release(handle));
}

TEST_F(VirtualMemory, MappedMemoryOutlivesItsHandle) {
  void* range = nullptr;
  Handle handle{};
  ASSERT_OK(hsa_amd_vmem_address_reserve(&range, 2 * kRangeSize, 0, 0));
  ASSERT_OK(hsa_amd_vmem_handle_create(gpu_pool, kRangeSize, MEMORY_TYPE_NONE, 0, &handle));
  void* upper = static_cast<char*>(range) + kRangeSize;
  AGREE(hsa_amd_vmem_map(not_an_object(), kRangeSize, 0, handle, 0));
  AGREE(hsa_amd_vmem_map(range, kRangeSize, 0, {}, 0));
  ASSERT_OK(hsa_amd_vmem_map(range, kRangeSize, 0, handle, 0));
  AGREE(hsa_amd_vmem_map(range, kRangeSize, 0, handle, 0));

  const auto access = [&](void* address, hsa_agent_t agent) {
    hsa_access_permission_t rights{};
    return std::pair(hsa_amd_vmem_get_access(address, &rights, agent), rights);
  };
  const std::array<hsa_amd_memory_access_desc_t, 3> grants{{{HSA_ACCESS_PERMISSION_RW, gpu},
                                                            {HSA_ACCESS_PERMISSION_RW, cpu},
                                                            {HSA_ACCESS_PERMISSION_RW, {}}}};
  AGREE(describe(range, 8192));
  AGREE(access(range, gpu));
  AGREE(hsa_amd_vmem_set_access(range, kRangeSize, grants.data(), 3));
  AGREE(hsa_amd_vmem_set_access(upper, kRangeSize, grants.data(), 2));
  ASSERT_OK(hsa_amd_vmem_set_access(range, kRangeSize, grants.data(), 2));
  for (const hsa_agent_t agent : {gpu, other_gpu, cpu}) AGREE(access(range, agent));
  AGREE(access(not_an_object(), gpu));

  AGREE(describe(range, 8192));
  AGREE(describe(range, kRangeSize + 8192));

  Handle retained{};
  AGREE(hsa_amd_vmem_retain_alloc_handle(&retained, upper));
  EXPECT_OK(hsa_amd_vmem_retain_alloc_handle(&retained, range));
  EXPECT_EQ(retained.handle, handle.handle);
  ASSERT_OK(hsa_amd_vmem_map(upper, kRangeSize, 0, handle, 0));
  ASSERT_OK(hsa_amd_vmem_set_access(upper, kRangeSize, grants.data(), 2));
  EXPECT_OK(hsa_amd_vmem_handle_release(retained));
  EXPECT_OK(hsa_amd_vmem_handle_release(handle));

  // Written by the CPU through one mapping, and read by the GPU through the other.
  *static_cast<uint32_t*>(range) = 77;
  auto* seen = allocate<uint32_t>(host_pool, 1);
  const hsa_signal_t done = make_signal();
  EXPECT_OK(hsa_amd_memory_async_copy(seen, cpu, upper, gpu, 4, 0, nullptr, done));
  ASSERT_TRUE(reaches(done));
  EXPECT_EQ(*seen, 77U);

  EXPECT_ERROR(hsa_amd_vmem_address_free(range, 2 * kRangeSize), RESOURCE_FREE);
  AGREE(hsa_amd_vmem_unmap(range, kRangeSize / 2));
  EXPECT_OK(hsa_amd_vmem_unmap(range, kRangeSize));
  AGREE(hsa_amd_vmem_unmap(range, kRangeSize));
  EXPECT_OK(hsa_amd_vmem_unmap(upper, kRangeSize));
  EXPECT_OK(hsa_amd_vmem_address_free(range, 2 * kRangeSize));
}

TEST_F(VirtualMemory, UnmappingTwoNeighboursAtOnce) {
  void* range = nullptr;
  Handle handle{};
  ASSERT_OK(hsa_amd_vmem_address_reserve(&range, 2 * kRangeSize, 0, 0));
  ASSERT_OK(hsa_amd_vmem_handle_create(gpu_pool, kRangeSize, MEMORY_TYPE_NONE, 0, &handle));
  const std::array halves{static_cast<char*>(range), static_cast<char*>(range) + kRangeSize};
  for (char* half : halves) ASSERT_OK(hsa_amd_vmem_map(half, kRangeSize, 0, handle, 0));
  AGREE(hsa_amd_vmem_unmap(range, 2 * kRangeSize));
  for (char* half : halves) AGREE(hsa_amd_vmem_unmap(half, kRangeSize));
  EXPECT_OK(hsa_amd_vmem_handle_release(handle));
  EXPECT_OK(hsa_amd_vmem_address_free(range, 2 * kRangeSize));
}

#if HSARR_HEADERS >= 70
// This is how HIP 7 makes managed memory.
TEST_F(VirtualMemory, AnUnregisteredReservationIsOrdinaryMemory) {
  constexpr size_t kOddSize = 5000;
  void* range = nullptr;
  ASSERT_OK(hsa_amd_vmem_address_reserve_align(&range, kOddSize, 0, 4096,
                                               HSA_AMD_VMEM_ADDRESS_NO_REGISTER));
  auto* words = static_cast<uint32_t*>(range);
  EXPECT_EQ(words[1200], 0U);
  words[1200] = 77;
  AGREE(describe(range, 8));
  AGREE(describe(allocate(gpu_pool, kRangeSize), 8));
  hsa_amd_svm_attribute_pair_t open{HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE_IN_PLACE, gpu.handle};
  EXPECT_OK(hsa_amd_svm_attributes_set(range, kOddSize, &open, 1));
  const hsa_signal_t done = make_signal();
  EXPECT_OK(hsa_amd_memory_async_copy(words, gpu, words + 1200, cpu, 4, 0, nullptr, done));
  ASSERT_TRUE(reaches(done));
  EXPECT_EQ(words[0], 77U);
  AGREE(hsa_amd_vmem_address_free(range, 8192));
  EXPECT_OK(hsa_amd_vmem_address_free(range, kOddSize));
}

TEST_F(VirtualMemory, HandlesFromTheHostsPool) {
  Handle handle{};
  const hsa_status_t status =
      hsa_amd_vmem_handle_create(host_pool, kRangeSize, MEMORY_TYPE_PINNED, 0, &handle);
  AGREE(status);
  if (status == HSA_STATUS_SUCCESS) {
    EXPECT_OK(hsa_amd_vmem_handle_release(handle));
  }
}

TEST_F(VirtualMemory, TheSecondVersionOfExporting) {
  int descriptor = -1;
  uint64_t offset = 0;
  char* memory = allocate(gpu_pool, kRangeSize);
  AGREE(hsa_amd_portable_export_dmabuf_v2(memory, 0, &descriptor, &offset, 0));
  AGREE(hsa_amd_portable_export_dmabuf_v2(not_an_object(), 1, &descriptor, &offset, 0));
}
#endif

}  // namespace
}  // namespace hsarr::conformance
#endif
