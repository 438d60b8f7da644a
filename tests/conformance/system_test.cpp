// Opening and closing, and the questions about the system, its agents and their ISAs.
#include <array>
#include <set>
#include <stdexcept>

#include "tests/conformance/runtime.h"
#include "tests/support/headers.h"

namespace hsarr::conformance {
namespace {

using System = Runtime;

template <class Item>
hsa_status_t stop(Item /*item*/, void* visits) {
  ++*static_cast<int*>(visits);
  return HSA_STATUS_INFO_BREAK;
}

template <class Item>
hsa_status_t fail_by_throwing(Item /*item*/, void* /*data*/) {
  throw std::out_of_range("from the callback");
}

template <class Item, class Iterate, class... Owner>
void expect_iteration_rules(Iterate iterate, Owner... owner) {
  int visits = 0;
  AGREE(iterate(owner..., stop<Item>, &visits));
  EXPECT_EQ(visits, 1);
  EXPECT_ERROR(iterate(owner..., nullptr, nullptr), INVALID_ARGUMENT);
  // Without its assertions, ROCr turns the exception into a status.
  if (HSARR_ROCR_ASSERTS) return;
  std::string outcome;
  try {
    outcome = testing::PrintToString(iterate(owner..., fail_by_throwing<Item>, nullptr));
  } catch (const std::out_of_range& error) {
    outcome = error.what();
  }
  AGREE(outcome);
}

TEST(Closed, CallsSayThatTheRuntimeIsNotOpen) {
  uint64_t value = 0;
  hsa_signal_t signal{};
  hsa_queue_t* queue = nullptr;
  hsa_executable_t executable{};
  void* memory = nullptr;
  const char* text = nullptr;
  EXPECT_ERROR(hsa_shut_down(), NOT_INITIALIZED);
  EXPECT_ERROR(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &value), NOT_INITIALIZED);
  EXPECT_ERROR(hsa_agent_get_info({}, HSA_AGENT_INFO_NAME, nullptr), NOT_INITIALIZED);
  EXPECT_ERROR(hsa_iterate_agents(nullptr, nullptr), NOT_INITIALIZED);
  EXPECT_ERROR(hsa_signal_create(0, 0, nullptr, &signal), NOT_INITIALIZED);
  EXPECT_OK(hsa_status_string(HSA_STATUS_ERROR, &text));
  AGREE(hsa_extension_get_name(HSA_EXTENSION_IMAGES, &text));
  AGREE(hsa_signal_destroy(signal));
  AGREE(hsa_queue_create({}, 64, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0, &queue));
  AGREE(hsa_amd_memory_pool_allocate({}, 64, 0, &memory));
  AGREE(hsa_memory_free(nullptr));
  AGREE(hsa_memory_copy(&value, &value, 1));
  AGREE(hsa_amd_memory_async_copy(nullptr, {}, nullptr, {}, 1, 0, nullptr, {}));
  AGREE(hsa_executable_create_alt(HSA_PROFILE_BASE, {}, nullptr, &executable));
}

TEST_F(System, InitialisationsAreCounted) {
  const hsa_signal_t signal = make_signal(5);
  EXPECT_OK(hsa_init());
  EXPECT_OK(hsa_init());
  EXPECT_OK(hsa_shut_down());
  EXPECT_OK(hsa_shut_down());
  EXPECT_EQ(hsa_signal_load_relaxed(signal), 5);
  TearDown();
  EXPECT_ERROR(hsa_shut_down(), NOT_INITIALIZED);
  EXPECT_ERROR(hsa_iterate_agents(nullptr, nullptr), NOT_INITIALIZED);
}

TEST_F(System, EventHandlersHearOfTheLastShutDown) {
  std::vector<int> events;
  const auto note = [](const hsa_amd_event_t* event, void* list) {
    static_cast<std::vector<int>*>(list)->push_back(event->event_type);
    return HSA_STATUS_SUCCESS;
  };
  EXPECT_OK(hsa_amd_register_system_event_handler(note, &events));
  EXPECT_OK(hsa_init());
  EXPECT_OK(hsa_shut_down());
  AGREE(events);
  TearDown();
  AGREE(events);
}

TEST_F(System, StatusesHaveNames) {
  const Difference newer("newer-statuses", "status ");
  for (const int base : {0, 0x1000, 0x2000, 0x3000}) {
    for (int number = base; number < base + 64; ++number) {
      AGREE_ON(std::to_string(number), static_cast<hsa_status_t>(number));
    }
  }
  EXPECT_ERROR(hsa_status_string(HSA_STATUS_SUCCESS, nullptr), INVALID_ARGUMENT);
}

TEST_F(System, Attributes) {
  const Difference newer("newer-attributes", "INVALID_ARGUMENT");
  for (const int base : {0, 0x200}) {
    for (int number = base; number < base + 16; ++number) {
      const Query query = [&](void* value) {
        return hsa_system_get_info(static_cast<hsa_system_info_t>(number), value);
      };
      const bool varies = number == HSA_SYSTEM_INFO_TIMESTAMP ||
                          number == HSA_AMD_SYSTEM_INFO_BUILD_VERSION ||
                          (number == 0x208 && HSARR_HEADERS == 61) ||  // not in every rocminfo
                          (number >= 0x201 && number <= 0x205);  // what the driver and CPU can do
      AGREE_ON(std::to_string(number), varies ? size_from(query) : bytes_from(query));
    }
  }
  EXPECT_ERROR(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, nullptr), INVALID_ARGUMENT);
  const uint64_t earlier = now();
  EXPECT_TRUE(eventually([&] { return now() > earlier; }));
}

TEST_F(System, Extensions) {
  for (const uint16_t extension : {0, 1, 2, 3, 4, 0x200, 0x201, 0x202, 0x203, 0x204}) {
    const std::string which = "extension " + std::to_string(extension);
    const char* name = "";
    AGREE_ON(which + " name", hsa_extension_get_name(extension, &name));
    AGREE_ON(which + " name", std::string(name));
    for (const uint16_t major : {0, 1, 2}) {
      const std::string version = which + " version " + std::to_string(major);
      // Each answer is a bool, and after it the minor version.
      const auto yes = [](void* out) { return static_cast<bool*>(out); };
      const auto minor = [](void* out) { return static_cast<uint16_t*>(out) + 1; };
      AGREE_ON(version + " system", bytes_from([&](void* out) {
                 return hsa_system_extension_supported(extension, major, 0, yes(out));
               }));
      AGREE_ON(version + " system major", bytes_from([&](void* out) {
                 return hsa_system_major_extension_supported(extension, major, minor(out),
                                                             yes(out));
               }));
      for (const hsa_agent_t agent : {cpu, gpu, hsa_agent_t{}}) {
        AGREE_ON(version + " " + name_of(agent), bytes_from([&](void* out) {
                   return hsa_agent_extension_supported(extension, agent, major, 0, yes(out));
                 }));
        AGREE_ON(version + " major " + name_of(agent), bytes_from([&](void* out) {
                   return hsa_agent_major_extension_supported(extension, agent, major, minor(out),
                                                              yes(out));
                 }));
      }
    }
  }
  EXPECT_ERROR(hsa_extension_get_name(0, nullptr), INVALID_ARGUMENT);
  EXPECT_ERROR(hsa_system_extension_supported(0, 1, 0, nullptr), INVALID_ARGUMENT);
}

TEST_F(System, ExtensionTablesAreFilledNoFurtherThanAsked) {
  for (const uint16_t extension : {0, 1, 2, 0x200, 0x201, 0x203}) {
    for (const uint16_t major : {1, 2}) {
      const std::string which = std::to_string(extension) + " version " + std::to_string(major);
      for (const size_t length : {0, 16, 512}) {
        AGREE_ON(which + " length " + std::to_string(length), size_from([&](void* out) {
                   return hsa_system_get_major_extension_table(extension, major, length, out);
                 }));
      }
      for (const uint16_t minor : {0, 1, 2, 3, 4}) {
        AGREE_ON(which + "." + std::to_string(minor), size_from([&](void* out) {
                   return hsa_system_get_extension_table(extension, major, minor, out);
                 }));
      }
    }
  }
  EXPECT_ERROR(hsa_system_get_major_extension_table(0x201, 1, 8, nullptr), INVALID_ARGUMENT);
}

TEST_F(System, TheFinalizerIsAbsent) {
  FinalizerExtTable& finalizer = *table->finalizer_ext_;
  hsa_ext_program_t program{};
  hsa_code_object_t code{};
  AGREE(finalizer.version.major_id);
  AGREE(finalizer.hsa_ext_program_create_fn(HSA_MACHINE_MODEL_LARGE, HSA_PROFILE_BASE, {}, "",
                                            &program));
  AGREE(finalizer.hsa_ext_program_add_module_fn(program, nullptr));
  AGREE(finalizer.hsa_ext_program_iterate_modules_fn(program, nullptr, nullptr));
  AGREE(finalizer.hsa_ext_program_get_info_fn(program, HSA_EXT_PROGRAM_INFO_PROFILE, &code));
  AGREE(finalizer.hsa_ext_program_finalize_fn(program, {}, 0, {}, "", {}, &code));
  AGREE(finalizer.hsa_ext_program_destroy_fn(program));
}

TEST_F(System, AgentsComeCpuFirst) {
  EXPECT_EQ(get<hsa_device_type_t>(hsa_agent_get_info, cpu, HSA_AGENT_INFO_DEVICE),
            HSA_DEVICE_TYPE_CPU);
  EXPECT_EQ(get<hsa_device_type_t>(hsa_agent_get_info, gpu, HSA_AGENT_INFO_DEVICE),
            HSA_DEVICE_TYPE_GPU);
}

TEST_F(System, IterationStopsAtTheCallbacksWordOrException) {
  int visits = 0;
  EXPECT_EQ(hsa_iterate_agents(stop<hsa_agent_t>, &visits), HSA_STATUS_INFO_BREAK);
  EXPECT_ERROR(
      hsa_iterate_agents([](hsa_agent_t, void*) { return HSA_STATUS_ERROR_FATAL; }, nullptr),
      FATAL);
  EXPECT_THROW(hsa_iterate_agents(fail_by_throwing<hsa_agent_t>, nullptr), std::out_of_range);
  const auto isa = get<hsa_isa_t>(hsa_agent_get_info, gpu, HSA_AGENT_INFO_ISA);
  expect_iteration_rules<hsa_agent_t>(hsa_iterate_agents);
  expect_iteration_rules<hsa_cache_t>(hsa_agent_iterate_caches, gpu);
  expect_iteration_rules<hsa_region_t>(hsa_agent_iterate_regions, gpu);
  expect_iteration_rules<hsa_amd_memory_pool_t>(hsa_amd_agent_iterate_memory_pools, gpu);
  expect_iteration_rules<hsa_isa_t>(hsa_agent_iterate_isas, gpu);
  expect_iteration_rules<hsa_wavefront_t>(hsa_isa_iterate_wavefronts, isa);
}

TEST_F(System, AgentAttributes) {
  constexpr int kRowPitchAlignment = 0x300b;
  const auto query = [](hsa_agent_t agent, int number) -> Query {
    return [=](void* value) {
      return hsa_agent_get_info(agent, static_cast<hsa_agent_info_t>(number), value);
    };
  };
  AGREE_EXCEPT("row-pitch-alignment", bytes_from(query(gpu, kRowPitchAlignment)));
  auto extensions =
      get<std::array<uint8_t, 128>>(hsa_agent_get_info, gpu, HSA_AGENT_INFO_EXTENSIONS);
  // Debian's later builds of ROCr never list aqlprofile for an agent.
  if (HSARR_HEADERS >= 64)
    extensions[HSA_EXTENSION_AMD_AQLPROFILE / 8] &= ~(1 << HSA_EXTENSION_AMD_AQLPROFILE % 8);
  AGREE_EXCEPT("early-pc-sampling", std::string(extensions.begin(), extensions.end()));

  // Only the size counts for handles, addresses, and what rocminfo does not print: the revision,
  // the firmware's versions, the xGMI engines, the driver's id and the clocks.
  std::set<int> own_to_each_machine = {HSA_AGENT_INFO_ISA,
                                       HSA_AMD_AGENT_INFO_HDP_FLUSH,
                                       0xa113,
                                       0xa012,
                                       0xa108,
                                       0xa109,
                                       0xa10b,
                                       0xa112,
                                       0xa118};
  // ROCr 7 takes some of a GPU's memory as it opens.
  if (HSARR_HEADERS >= 70) own_to_each_machine.insert(0xa015);
  const Difference newer("newer-attributes", "INVALID_ARGUMENT");
  for (const hsa_agent_t agent : {cpu, gpu, other_gpu}) {
    for (const int base : {0, 0x3000, 0xa000, 0xa100}) {
      for (int number = base; number < base + 48; ++number) {
        const bool asked_above =
            number == kRowPitchAlignment || number == HSA_AGENT_INFO_EXTENSIONS;
        const bool only_size =
            own_to_each_machine.contains(number) || (asked_above && agent.handle != cpu.handle);
        AGREE_ON(name_of(agent) + " " + std::to_string(number),
                 (only_size ? size_from : bytes_from)(query(agent, number)));
      }
    }
  }
}

TEST_F(System, BadAgentQueries) {
  std::array<char, 64> value{};
  uint16_t mask = 1;
  int visits = 0;
  // The pointer is checked before the handle, and the handle before the attribute.
  EXPECT_ERROR(hsa_agent_get_info({}, HSA_AGENT_INFO_NAME, nullptr), INVALID_ARGUMENT);
  EXPECT_ERROR(hsa_agent_get_info(gpu, unknown<hsa_agent_info_t>(), &value), INVALID_ARGUMENT);
  for (const hsa_agent_t bad : {hsa_agent_t{}, bad_magic<hsa_agent_t>()}) {
    EXPECT_ERROR(hsa_agent_get_info(bad, unknown<hsa_agent_info_t>(), &value), INVALID_AGENT);
    EXPECT_ERROR(hsa_agent_iterate_caches(bad, stop, &visits), INVALID_AGENT);
    EXPECT_ERROR(hsa_agent_iterate_regions(bad, stop, &visits), INVALID_AGENT);
    EXPECT_ERROR(hsa_agent_iterate_isas(bad, stop, &visits), INVALID_AGENT);
    EXPECT_ERROR(hsa_amd_agent_iterate_memory_pools(bad, stop, &visits), INVALID_AGENT);
    EXPECT_ERROR(hsa_agent_get_exception_policies(bad, HSA_PROFILE_BASE, &mask), INVALID_AGENT);
  }
  AGREE(hsa_agent_get_exception_policies(gpu, unknown<hsa_profile_t>(), &mask));
  AGREE(hsa_agent_get_exception_policies(gpu, HSA_PROFILE_BASE, nullptr));
  AGREE(hsa_agent_get_exception_policies(gpu, HSA_PROFILE_BASE, &mask));
  AGREE(mask);
}

TEST_F(System, AWildHandle) {
  AGREE_EXCEPT("wild-handle", fate_of([] {
                 hsa_device_type_t type{};
                 hsa_agent_get_info({0x1000}, HSA_AGENT_INFO_DEVICE, &type);
               }));
}

TEST_F(System, Caches) {
  const auto caches = collect<hsa_cache_t>(hsa_agent_iterate_caches, gpu);
  AGREE(caches.size());
  for (const hsa_cache_t cache : caches) {
    AGREE(std::string(get<const char*>(hsa_cache_get_info, cache, HSA_CACHE_INFO_NAME)));
    for (const int number : {0, 2, 3, 4}) {
      AGREE_ON(std::to_string(number), bytes_from([&](void* value) {
                 return hsa_cache_get_info(cache, static_cast<hsa_cache_info_t>(number), value);
               }));
    }
  }
  uint32_t size = 0;
  AGREE(hsa_cache_get_info(caches.at(0), HSA_CACHE_INFO_SIZE, nullptr));
  AGREE(hsa_cache_get_info({}, HSA_CACHE_INFO_SIZE, &size));
  AGREE(hsa_cache_get_info(bad_magic<hsa_cache_t>(), HSA_CACHE_INFO_SIZE, &size));
}

TEST_F(System, IsaAttributes) {
  AGREE(collect<hsa_isa_t>(hsa_agent_iterate_isas, cpu).size());
  const hsa_isa_t isa = collect<hsa_isa_t>(hsa_agent_iterate_isas, gpu).at(0);
  EXPECT_EQ(isa.handle, get<hsa_isa_t>(hsa_agent_get_info, other_gpu, HSA_AGENT_INFO_ISA).handle);
  for (int number = 0; number < 20; ++number) {
    const auto attribute = static_cast<hsa_isa_info_t>(number);
    AGREE_ON(std::to_string(number),
             bytes_from([&](void* value) { return hsa_isa_get_info_alt(isa, attribute, value); }));
    AGREE_ON(std::to_string(number),
             bytes_from([&](void* value) { return hsa_isa_get_info(isa, attribute, 0, value); }));
  }
  uint32_t value = 0;
  AGREE(hsa_isa_get_info(isa, HSA_ISA_INFO_NAME_LENGTH, 1, &value));
  AGREE(hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME_LENGTH, nullptr));
  AGREE(hsa_isa_get_info_alt({}, HSA_ISA_INFO_NAME_LENGTH, &value));

  uint16_t mask = 1;
  hsa_round_method_t method{};
  AGREE(hsa_isa_get_exception_policies(isa, HSA_PROFILE_FULL, &mask));
  AGREE(mask);
  AGREE(hsa_isa_get_exception_policies(isa, unknown<hsa_profile_t>(), &mask));
  AGREE(hsa_isa_get_exception_policies({}, HSA_PROFILE_FULL, &mask));
  AGREE(hsa_isa_get_round_method(isa, HSA_FP_TYPE_32, HSA_FLUSH_MODE_FTZ, &method));
  AGREE(method);
  AGREE(hsa_isa_get_round_method(isa, unknown<hsa_fp_type_t>(), HSA_FLUSH_MODE_FTZ, &method));
  AGREE(hsa_isa_get_round_method(isa, HSA_FP_TYPE_32, unknown<hsa_flush_mode_t>(), &method));

  const hsa_wavefront_t wavefront = collect<hsa_wavefront_t>(hsa_isa_iterate_wavefronts, isa).at(0);
  AGREE(get<uint32_t>(hsa_wavefront_get_info, wavefront, HSA_WAVEFRONT_INFO_SIZE));
  AGREE(hsa_wavefront_get_info(wavefront, unknown<hsa_wavefront_info_t>(), &value));
  AGREE(hsa_wavefront_get_info({}, HSA_WAVEFRONT_INFO_SIZE, &value));
}

TEST_F(System, IsasByName) {
  const auto own = get<hsa_isa_t>(hsa_agent_get_info, gpu, HSA_AGENT_INFO_ISA);
  for (const std::string target :
       {"gfx90a", "gfx90a:xnack-", "gfx90a:xnack+", "gfx90a:sramecc-:xnack-", "gfx90a:sramecc+",
        "gfx90a:xnack-:sramecc-", "gfx906", "gfx1030", "gfx1030:xnack+", "gfx9", ""}) {
    const std::string name = "amdgcn-amd-amdhsa--" + target;
    hsa_isa_t isa{};
    bool compatible = false;
    AGREE_ON(target, hsa_isa_from_name(name.c_str(), &isa));
    AGREE_ON(target, isa.handle == own.handle);
    AGREE_ON(target, bytes_from([&](void* value) {
               return hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME, value);
             }));
    AGREE_ON(target, hsa_isa_compatible(isa, own, &compatible));
    AGREE_ON(target, compatible);
  }
  hsa_isa_t isa{};
  AGREE(hsa_isa_from_name("gfx90a", &isa));
  AGREE(hsa_isa_from_name(nullptr, &isa));
  AGREE(hsa_isa_compatible(own, own, nullptr));
}

TEST_F(System, Coherency) {
  hsa_amd_coherency_type_t type{};
  AGREE(hsa_amd_coherency_get_type(gpu, &type));
  AGREE(type);
  AGREE(hsa_amd_coherency_set_type(gpu, HSA_AMD_COHERENCY_TYPE_NONCOHERENT));
  AGREE(hsa_amd_coherency_get_type(gpu, &type));
  AGREE(type);
  AGREE(hsa_amd_coherency_set_type(gpu, unknown<hsa_amd_coherency_type_t>()));
  AGREE(hsa_amd_coherency_set_type(cpu, HSA_AMD_COHERENCY_TYPE_COHERENT));
  AGREE(hsa_amd_coherency_get_type(cpu, &type));
  AGREE(hsa_amd_coherency_get_type(gpu, nullptr));
}

#if HSARR_HEADERS >= 63
TEST_F(System, SettingsAndMonitors) {
  std::array<uint8_t, 8> no_logging{};
  AGREE(hsa_amd_enable_logging(no_logging.data(), stderr));
  uint32_t timeout = 0;
  uint32_t copied = 0;
  bool lost = false;
  for (const hsa_agent_t agent : {cpu, gpu}) {
    AGREE(hsa_amd_agent_set_async_scratch_limit(agent, 1 << 20));
    AGREE(hsa_amd_spm_acquire(agent));
    AGREE(hsa_amd_spm_set_dest_buffer(agent, 0, &timeout, &copied, nullptr, &lost));
    AGREE(hsa_amd_spm_release(agent));
  }
}
#endif

}  // namespace
}  // namespace hsarr::conformance
