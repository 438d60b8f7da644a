// Pools and regions, allocation, access, locking and pointer information.
#include <array>

#include "tests/conformance/runtime.h"
#include "tests/support/headers.h"

namespace hsarr::conformance {
namespace {

using Pool = hsa_amd_memory_pool_t;

class Memory : public Runtime {
 protected:
  // Every pool of the machine, with a name that is the same on both back ends.
  std::vector<std::pair<std::string, Pool>> all_pools() {
    std::vector<std::pair<std::string, Pool>> pools;
    for (const hsa_agent_t agent : {cpu, gpu, other_gpu}) {
      int number = 0;
      for (const Pool pool : collect<Pool>(hsa_amd_agent_iterate_memory_pools, agent)) {
        pools.emplace_back(name_of(agent) + ".pool" + std::to_string(number++), pool);
      }
    }
    return pools;
  }

  // What hsa_amd_pointer_info says, with addresses counted from `base`.
  std::string describe(const void* pointer, const void* base) {
    hsa_amd_pointer_info_t info{.size = sizeof info};
    uint32_t count = 0;
    hsa_agent_t* agents = nullptr;
    EXPECT_OK(hsa_amd_pointer_info(const_cast<void*>(pointer), &info, malloc, &count, &agents));
    if (info.type == HSA_EXT_POINTER_TYPE_UNKNOWN) return "unknown";
    const auto place = [&](void* address) {
      return address == nullptr
                 ? "null"
                 : std::to_string(static_cast<char*>(address) - static_cast<const char*>(base));
    };
    std::string text = "type " + std::to_string(info.type) + ", host " +
                       place(info.hostBaseAddress) + ", size " + std::to_string(info.sizeInBytes) +
                       ", owner " + name_of(info.agentOwner) + ", flags " +
                       std::to_string(info.global_flags);
    if (info.type != HSA_EXT_POINTER_TYPE_LOCKED) text += ", agent " + place(info.agentBaseAddress);
    text += ", reached by";
    for (uint32_t i = 0; i < count; ++i) text += " " + name_of(agents[i]);
    free(agents);
    return text;
  }
};

TEST_F(Memory, PoolAndRegionAttributes) {
  const Difference newer("newer-pool-attributes", "INVALID_ARGUMENT");
  for (const auto& entry : all_pools()) {
    const Pool pool = entry.second;
    // ROCr's limit for system memory grows each time the runtime is opened.
    const auto for_limit = entry.first.starts_with("cpu") ? size_from : bytes_from;
    for (int number = 0; number < 20; ++number) {
      const auto show = number == HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE ? for_limit : bytes_from;
      AGREE_ON(entry.first + " " + std::to_string(number), show([&](void* value) {
                 return hsa_amd_memory_pool_get_info(
                     pool, static_cast<hsa_amd_memory_pool_info_t>(number), value);
               }));
    }
    for (const int number : {0, 1, 2, 3, 4, 5, 6, 7, 8, 0xa000, 0xa004}) {
      const auto show = number == HSA_REGION_INFO_ALLOC_MAX_SIZE ? for_limit : bytes_from;
      AGREE_ON(entry.first + " region " + std::to_string(number), show([&](void* value) {
                 return hsa_region_get_info({pool.handle}, static_cast<hsa_region_info_t>(number),
                                            value);
               }));
    }
  }
}

TEST_F(Memory, HowEachAgentReachesEachPool) {
  const auto pools = all_pools();
  for (const hsa_agent_t agent : {cpu, gpu, other_gpu}) {
    std::string regions;
    for (const hsa_region_t region : collect<hsa_region_t>(hsa_agent_iterate_regions, agent)) {
      for (const auto& [name, pool] : pools)
        regions += pool.handle == region.handle ? name + " " : "";
    }
    AGREE_ON(name_of(agent), regions);
    for (const auto& entry : pools) {
      for (int number = 0; number < 4; ++number) {
        const auto attribute = static_cast<hsa_amd_agent_memory_pool_info_t>(number);
        const Query query = [&](void* value) {
          return hsa_amd_agent_memory_pool_get_info(agent, entry.second, attribute, value);
        };
        // rocminfo prints nothing about links.
        const bool about_links = attribute == HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO ||
                                 attribute == HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS;
        AGREE_ON(name_of(agent) + " " + entry.first + " " + std::to_string(number),
                 about_links ? size_from(query) : bytes_from(query));
      }
    }
  }
}

TEST_F(Memory, BadPoolsAndRegions) {
  size_t size = 0;
  void* memory = nullptr;
  constexpr auto kAccess = HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS;
  for (const Pool bad : {Pool{}, bad_magic<Pool>()}) {
    EXPECT_ERROR(hsa_amd_memory_pool_allocate(bad, 1, 0, &memory), INVALID_MEMORY_POOL);
    EXPECT_ERROR(hsa_amd_agent_memory_pool_get_info(gpu, bad, kAccess, &size), INVALID_MEMORY_POOL);
    EXPECT_ERROR(hsa_memory_allocate({bad.handle}, 1, &memory), INVALID_REGION);
    EXPECT_ERROR(hsa_region_get_info({bad.handle}, HSA_REGION_INFO_SIZE, &size), INVALID_REGION);
  }
  EXPECT_ERROR(hsa_amd_memory_pool_get_info({}, HSA_AMD_MEMORY_POOL_INFO_SIZE, &size),
               INVALID_MEMORY_POOL);
  EXPECT_ERROR(hsa_amd_memory_pool_get_info(gpu_pool, HSA_AMD_MEMORY_POOL_INFO_SIZE, nullptr),
               INVALID_ARGUMENT);
  EXPECT_ERROR(hsa_region_get_info({gpu_pool.handle}, HSA_REGION_INFO_SIZE, nullptr),
               INVALID_ARGUMENT);
  EXPECT_ERROR(hsa_amd_agent_memory_pool_get_info({}, gpu_pool, kAccess, &size), INVALID_AGENT);
  EXPECT_ERROR(hsa_amd_agent_memory_pool_get_info(gpu, gpu_pool, kAccess, nullptr),
               INVALID_ARGUMENT);
}

TEST_F(Memory, AllocatingFromEachPool) {
  for (const auto& [name, pool] : all_pools()) {
    void* memory = nullptr;
    AGREE_ON(name, hsa_amd_memory_pool_allocate(pool, 5000, 0, &memory));
    if (memory == nullptr) continue;
    EXPECT_EQ(reinterpret_cast<uintptr_t>(memory) % 4096, 0U);
    AGREE_ON(name + " as a pool", describe(static_cast<char*>(memory) + 4500, memory));
    EXPECT_OK(hsa_amd_memory_pool_free(memory));
    ASSERT_OK(hsa_memory_allocate({pool.handle}, 5000, &memory));
    AGREE_ON(name + " as a region", describe(memory, memory));
    EXPECT_OK(hsa_memory_free(memory));
  }
}

TEST_F(Memory, AllocationMisuse) {
  void* memory = nullptr;
  EXPECT_ERROR(hsa_amd_memory_pool_allocate(gpu_pool, 0, 0, &memory), INVALID_ARGUMENT);
  EXPECT_ERROR(hsa_amd_memory_pool_allocate(gpu_pool, 1, 0, nullptr), INVALID_ARGUMENT);
  EXPECT_ERROR(hsa_memory_allocate({host_pool.handle}, 0, &memory), INVALID_ARGUMENT);
  for (const Pool pool : {host_pool, gpu_pool}) {
    EXPECT_ERROR(hsa_amd_memory_pool_allocate(pool, size_t{1} << 50, 0, &memory),
                 INVALID_ALLOCATION);
  }
  EXPECT_OK(hsa_memory_free(nullptr));
  EXPECT_OK(hsa_amd_memory_pool_free(nullptr));
  EXPECT_ERROR(hsa_memory_free(not_an_object()), INVALID_ALLOCATION);
  EXPECT_ERROR(hsa_amd_memory_pool_free(allocate(host_pool, 8192) + 4096), INVALID_ALLOCATION);
  ASSERT_OK(hsa_amd_memory_pool_allocate(host_pool, 1, 0, &memory));
  EXPECT_OK(hsa_amd_memory_pool_free(memory));
  AGREE(hsa_amd_memory_pool_free(memory));
}

TEST_F(Memory, AFullPoolRefusesUntilSomethingIsFreed) {
  const size_t most =
      get<size_t>(hsa_amd_memory_pool_get_info, gpu_pool, HSA_AMD_MEMORY_POOL_INFO_SIZE) / 8 * 5;
  void* first = nullptr;
  void* second = nullptr;
  ASSERT_OK(hsa_amd_memory_pool_allocate(gpu_pool, most, 0, &first));
  EXPECT_ERROR(hsa_amd_memory_pool_allocate(gpu_pool, most, 0, &second), OUT_OF_RESOURCES);
#if HSARR_HEADERS >= 63
  EXPECT_LT(get<uint64_t>(hsa_agent_get_info, gpu, HSA_AMD_AGENT_INFO_MEMORY_AVAIL), most);
#endif
  EXPECT_OK(hsa_amd_memory_pool_free(first));
  ASSERT_OK(hsa_amd_memory_pool_allocate(gpu_pool, most, 0, &second));
  EXPECT_OK(hsa_amd_memory_pool_free(second));
}

TEST_F(Memory, AllowingAccess) {
  for (const Pool pool : {host_pool, gpu_pool}) {
    void* memory = nullptr;
    ASSERT_OK(hsa_amd_memory_pool_allocate(pool, 4 << 20, 0, &memory));
    for (const hsa_agent_t agent : {other_gpu, gpu, cpu}) {
      AGREE(hsa_amd_agents_allow_access(1, &agent, nullptr, memory));
      AGREE(describe(memory, memory));
    }
    EXPECT_OK(hsa_amd_memory_pool_free(memory));
  }
  char* memory = allocate(host_pool, 8192);
  const hsa_agent_t no_agent{};
  const uint32_t flags = 0;
  AGREE(hsa_amd_agents_allow_access(0, &gpu, nullptr, memory));
  AGREE(hsa_amd_agents_allow_access(1, nullptr, nullptr, memory));
  AGREE(hsa_amd_agents_allow_access(1, &gpu, &flags, memory));
  AGREE(hsa_amd_agents_allow_access(1, &gpu, nullptr, nullptr));
  AGREE(hsa_amd_agents_allow_access(1, &gpu, nullptr, memory + 4096));
  AGREE(hsa_amd_agents_allow_access(1, &gpu, nullptr, not_an_object()));
  AGREE(hsa_amd_agents_allow_access(1, &no_agent, nullptr, memory));
}

TEST_F(Memory, Locking) {
  alignas(4096) static std::array<char, 16384> pageable;
  char* start = &pageable[100];
  void* locked = nullptr;
  ASSERT_OK(hsa_amd_memory_lock(start, 5000, nullptr, 0, &locked));
  AGREE(describe(start + 10, start));
  AGREE(describe(locked, start));
  EXPECT_OK(hsa_amd_memory_unlock(start));
  EXPECT_EQ(describe(start, start), "unknown");

  ASSERT_OK(hsa_amd_memory_lock_to_pool(start, 5000, &other_gpu, 1, host_pool, 0, &locked));
  AGREE(describe(start, start));
  ASSERT_OK(hsa_amd_memory_lock_to_pool(start, 5000, &other_gpu, 1, host_pool, 0, &locked));
  EXPECT_OK(hsa_amd_memory_unlock(start));
  AGREE(describe(start, start));
  EXPECT_OK(hsa_amd_memory_unlock(start));

  hsa_agent_t no_agent{};
  AGREE(hsa_amd_memory_lock(nullptr, 1, nullptr, 0, &locked));
  AGREE(hsa_amd_memory_lock(start, 0, nullptr, 0, &locked));
  AGREE(hsa_amd_memory_lock(start, 1, nullptr, 0, nullptr));
  AGREE(hsa_amd_memory_lock(start, 1, &gpu, 0, &locked));
  AGREE(hsa_amd_memory_lock(start, 1, nullptr, 1, &locked));
  AGREE(hsa_amd_memory_lock(start, 1, &no_agent, 1, &locked));
  AGREE(hsa_amd_memory_lock_to_pool(start, 1, nullptr, 0, gpu_pool, 0, &locked));
  AGREE(hsa_amd_memory_lock_to_pool(start, 1, nullptr, 0, {}, 0, &locked));
  AGREE(hsa_amd_memory_lock_to_pool(start, 1, nullptr, 0, host_pool, 1, &locked));
}

TEST_F(Memory, PointerInformation) {
  char* memory = allocate(host_pool, 100);
  int marker = 0;
  EXPECT_EQ(describe(&marker, nullptr), "unknown");
  AGREE(describe(memory + 2000, memory));  // past what was asked for, within the page
  EXPECT_OK(hsa_amd_pointer_info_set_userdata(memory, &marker));
  AGREE(hsa_amd_pointer_info_set_userdata(&marker, &marker));
  AGREE(hsa_amd_pointer_info_set_userdata(nullptr, &marker));
  hsa_amd_pointer_info_t info{.size = sizeof info};
  EXPECT_OK(hsa_amd_pointer_info(memory, &info, nullptr, nullptr, nullptr));
  EXPECT_EQ(info.userData, &marker);
  for (const uint32_t size : {0, 8, 32, 512}) {
    AGREE(size_from([&](void* out) {
      std::memcpy(out, &size, sizeof size);
      return hsa_amd_pointer_info(memory, static_cast<hsa_amd_pointer_info_t*>(out), nullptr,
                                  nullptr, nullptr);
    }));
  }
  AGREE(hsa_amd_pointer_info(nullptr, &info, nullptr, nullptr, nullptr));
  AGREE(hsa_amd_pointer_info(memory, nullptr, nullptr, nullptr, nullptr));
}

TEST_F(Memory, DeallocationCallbacksRunInsideTheFree) {
  std::vector<void*> told;
  const auto note = [](void* pointer, void* list) {
    static_cast<std::vector<void*>*>(list)->push_back(pointer);
  };
  const auto withdrawn = [](void*, void*) { ADD_FAILURE() << "it was deregistered"; };
  void* memory = nullptr;
  ASSERT_OK(hsa_amd_memory_pool_allocate(gpu_pool, 4096, 0, &memory));
  void* middle = static_cast<char*>(memory) + 8;
  EXPECT_OK(hsa_amd_register_deallocation_callback(middle, note, &told));
  EXPECT_OK(hsa_amd_register_deallocation_callback(memory, withdrawn, nullptr));
  EXPECT_OK(hsa_amd_register_deallocation_callback(memory, note, &told));
  EXPECT_OK(hsa_amd_deregister_deallocation_callback(memory, withdrawn));
  AGREE(hsa_amd_deregister_deallocation_callback(memory, withdrawn));
  AGREE(hsa_amd_deregister_deallocation_callback(not_an_object(), note));
  AGREE(hsa_amd_register_deallocation_callback(not_an_object(), note, &told));
  AGREE(hsa_amd_register_deallocation_callback(memory, nullptr, nullptr));
  EXPECT_OK(hsa_amd_memory_pool_free(memory));
  EXPECT_EQ(told, (std::vector{middle, memory}));
}

TEST_F(Memory, RegisteringAssigningAndMigrating) {
  char* memory = allocate(host_pool, 4096);
  bool possible = true;
  AGREE(hsa_memory_register(not_an_object(), 16));
  AGREE(hsa_memory_register(not_an_object(), 0));
  AGREE(hsa_memory_register(nullptr, 0));
  AGREE(hsa_memory_deregister(not_an_object(), 16));
  AGREE(hsa_memory_assign_agent(memory, gpu, HSA_ACCESS_PERMISSION_RW));
  AGREE(hsa_memory_assign_agent(memory, {}, HSA_ACCESS_PERMISSION_RW));
  AGREE(hsa_memory_assign_agent(memory, gpu, unknown<hsa_access_permission_t>()));
  AGREE(hsa_memory_assign_agent(nullptr, gpu, HSA_ACCESS_PERMISSION_RW));
  AGREE(hsa_amd_memory_pool_can_migrate(host_pool, gpu_pool, &possible));
  AGREE(possible);
  AGREE(hsa_amd_memory_pool_can_migrate(host_pool, {}, &possible));
  AGREE(hsa_amd_memory_pool_can_migrate(host_pool, gpu_pool, nullptr));
  AGREE(hsa_amd_memory_migrate(memory, gpu_pool, 0));
  AGREE(hsa_amd_memory_migrate(memory, gpu_pool, 1));
  AGREE(hsa_amd_memory_migrate(memory, {}, 0));
}

}  // namespace
}  // namespace hsarr::conformance
