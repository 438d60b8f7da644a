// What profilers get from our aqlprofile.
#include "mock_hsa/system/aqlprofile.h"

#include <dlfcn.h>
#include <gmock/gmock.h>
#include <hsa/hsa_ven_amd_aqlprofile.h>

#include <filesystem>

#include "tests/support/process.h"

namespace hsarr::aqlprofile {
namespace {

using testing::ElementsAre;
using testing::ExitedWithCode;
using testing::HasSubstr;
using testing::Pair;

// Each test has a process of its own, so it chooses the library before that is first used.
class Aqlprofile : public testing::Test {
 protected:
  using Samples = std::vector<std::pair<uint64_t, uint64_t>>;  // their numbers and values

  Aqlprofile() { setenv("HSARR_AQLPROFILE", "none", 1); }

  template <class... Args>
  static hsa_status_t ask(const char* name, Args... args) {
    // By its path, our hook would look for one that is loaded.
    static void* const kLibrary = dlmopen(
        LM_ID_BASE, test::build_path("lib/hsarr/runtime/libhsa-amd-aqlprofile64.so.1").c_str(),
        RTLD_NOW);
    return reinterpret_cast<hsa_status_t (*)(Args...)>(dlsym(kLibrary, name))(args...);
  }

  static uint64_t register_an_mi300x() {
    const AgentInfo gpu{"gfx942", 8, 32, 304, 1};
    uint64_t agent = 0;
    EXPECT_EQ(ask("aqlprofile_register_agent", &agent, &gpu), HSA_STATUS_SUCCESS);
    return agent;
  }

  // Nothing if it is refused.
  static std::optional<Samples> collect(const std::vector<Event>& events) {
    const Profile profile{register_an_mi300x(), events.data(),
                          static_cast<uint32_t>(events.size())};
    uint64_t handle = 0;
    hsa_ext_amd_aql_pm4_packet_t packets[3];
    if (ask("aqlprofile_pmc_create_packets", &handle, packets, profile) != HSA_STATUS_SUCCESS)
      return std::nullopt;
    const auto add = +[](Event, uint64_t sample, uint64_t value, void* samples) {
      static_cast<Samples*>(samples)->emplace_back(sample, value);
      return HSA_STATUS_SUCCESS;
    };
    Samples samples;
    EXPECT_EQ(ask("aqlprofile_pmc_iterate_data", handle, add, &samples), HSA_STATUS_SUCCESS);
    return samples;
  }

  static constexpr Event kWaves{0, 4, 0, HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_SQ};
  static constexpr Event kHits{1, 17, 0, HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_TCC};
};

TEST_F(Aqlprofile, DescribesBlocksAndRefusesTheOlderWayToCount) {
  const Profile described{register_an_mi300x()};
  hsa_ven_amd_aqlprofile_id_query_t block{"TCP"};
  ASSERT_EQ(ask("aqlprofile_get_pmc_info", &described, 5, &block), HSA_STATUS_SUCCESS);
  EXPECT_EQ(block.id, HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_TCP);
  const auto describe = +[](int, int, int extent, int place, const char* name, void* text) {
    *static_cast<std::string*>(text) +=
        name + (" " + std::to_string(place)) + "/" + std::to_string(extent) + ";";
    return HSA_STATUS_SUCCESS;
  };
  std::string coordinates;
  ask("aqlprofile_iterate_event_coord", described.agent, Event{3, 0, 0, block.id}, uint64_t{93},
      describe, &coordinates);
  EXPECT_EQ(coordinates, "XCD 2/8;SE 1/4;INSTANCE 3/10;");
  block.name = "NONE";
  EXPECT_EQ(ask("aqlprofile_get_pmc_info", &described, 5, &block), HSA_STATUS_ERROR);

  ASSERT_EQ(hsa_init(), HSA_STATUS_SUCCESS);
  hsa_ven_amd_aqlprofile_pfn_t table{};
  ASSERT_EQ(
      hsa_system_get_major_extension_table(
          HSA_EXTENSION_AMD_AQLPROFILE, hsa_ven_amd_aqlprofile_VERSION_MAJOR, sizeof table, &table),
      HSA_STATUS_SUCCESS);
  hsa_ven_amd_aqlprofile_profile_t profile{};
  const auto keep_last = [](hsa_agent_t agent, void* last) {
    *static_cast<hsa_agent_t*>(last) = agent;
    return HSA_STATUS_SUCCESS;
  };
  ASSERT_EQ(hsa_iterate_agents(keep_last, &profile.agent), HSA_STATUS_SUCCESS);
  block.name = "TCP";
  EXPECT_EQ(
      table.hsa_ven_amd_aqlprofile_get_info(&profile, HSA_VEN_AMD_AQLPROFILE_INFO_BLOCK_ID, &block),
      HSA_STATUS_SUCCESS);
  EXPECT_EQ(block.instance_count, 13U) << "an MI210 has 104 compute units in 8 engines";
  EXPECT_EQ(table.hsa_ven_amd_aqlprofile_get_info(&profile, HSA_VEN_AMD_AQLPROFILE_INFO_ENABLE_CMD,
                                                  nullptr),
            HSA_STATUS_ERROR);
  const char* why = nullptr;
  ASSERT_EQ(table.hsa_ven_amd_aqlprofile_error_string(&why), HSA_STATUS_SUCCESS);
  EXPECT_THAT(why, HasSubstr("does not simulate"));
  EXPECT_EQ(hsa_shut_down(), HSA_STATUS_SUCCESS);
}

TEST_F(Aqlprofile, CountersHaveOnlyTheValuesThatATestSets) {
  setenv("HSARR_COUNTERS", " sq:4 = 64 ,\r\n", 1);
  const Samples waves = collect({kWaves}).value_or(Samples{});
  ASSERT_EQ(waves.size(), 32U) << "one for each shader engine";
  for (size_t i = 0; i < waves.size(); ++i) EXPECT_THAT(waves[i], Pair(i, 64));
  EXPECT_EXIT(_exit(collect({kWaves, kHits}) ? 1 : 0), ExitedWithCode(0),
              "not simulated.*HSARR_COUNTERS, as in TCC:17=0");

  setenv("HSARR_COUNTERS", "*=5,SQ:4=64", 1);
  const Samples hits = collect({kHits}).value_or(Samples{});
  ASSERT_EQ(hits.size(), 8U) << "one for each die";
  EXPECT_THAT(hits[2], Pair(2 * 16 + 1, 5));

  setenv("HSARR_COUNTERS", "SQ_WAVES=64", 1);
  EXPECT_EXIT(collect({kWaves}), ExitedWithCode(125), "'SQ_WAVES=64': write BLOCK:EVENT=VALUE");
}

TEST_F(Aqlprofile, AnInstalledLibraryDescribesTheCounters) {
  setenv("HSARR_AQLPROFILE", "/nowhere/libaqlprofile.so", 1);
  EXPECT_EXIT(register_an_mi300x(), ExitedWithCode(125), "Give the path of its library, or none");

  const test::TemporaryFolder rocm;
  std::filesystem::create_directory(rocm / "lib");
  std::filesystem::create_symlink(INSTALLED_AQLPROFILE, rocm / "lib/libhsa-amd-aqlprofile64.so.1");
  unsetenv("HSARR_AQLPROFILE");
  unsetenv("LD_LIBRARY_PATH");
  setenv("ROCM_PATH", rocm.path().c_str(), 1);
  setenv("HSARR_COUNTERS", "TCC:17=9", 1);
  EXPECT_THAT(collect({kHits}),
              testing::Optional(ElementsAre(Pair(2, 9), Pair(3, 9), Pair(8, 9), Pair(9, 9))));
}

}  // namespace
}  // namespace hsarr::aqlprofile
