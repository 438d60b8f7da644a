// Unmodified programs, and the libraries that tools open by name.
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ven_amd_aqlprofile.h>

#include "tests/support/process.h"

namespace hsarr {
namespace {

using testing::HasSubstr;

std::string runtime_library(const std::string& name) {
  return test::build_path("lib/hsarr/runtime/" + name);
}

TEST(UnversionedName, LeadsToTheDropInOnceLoaded) {
  ASSERT_TRUE(dlopen(runtime_library("libhsa-runtime64.so").c_str(), RTLD_NOW)) << dlerror();
  void* by_name = dlopen("libhsa-runtime64.so", RTLD_NOW | RTLD_NOLOAD);
  ASSERT_TRUE(by_name);
  Dl_info found{};
  ASSERT_TRUE(dladdr(dlsym(by_name, "hsa_init"), &found));
  EXPECT_THAT(found.dli_fname, HasSubstr("hsarr/runtime/libhsa-runtime64.so.1"));
}

template <class... Args>
hsa_status_t ask_aqlprofile(const char* name, Args... args) {
  void* const library = dlopen("libhsa-amd-aqlprofile64.so.1", RTLD_NOW);
  return reinterpret_cast<hsa_status_t (*)(Args...)>(dlsym(library, name))(args...);
}

void expect_blocks_of_an_mi300x() {
  const struct {
    const char* name = "gfx942";
    uint32_t shape[4] = {8, 32, 304, 1};
  } gpu;
  uint64_t profile[3] = {};
  ASSERT_EQ(ask_aqlprofile("aqlprofile_register_agent", profile, &gpu), HSA_STATUS_SUCCESS);
  hsa_ven_amd_aqlprofile_id_query_t block{"TCP"};
  ASSERT_EQ(ask_aqlprofile("aqlprofile_get_pmc_info", profile, 5, &block), HSA_STATUS_SUCCESS);
  EXPECT_EQ(block.id, HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_TCP);
  const auto describe = +[](int, int, int extent, int place, const char* name, void* text) {
    *static_cast<std::string*>(text) +=
        name + (" " + std::to_string(place)) + "/" + std::to_string(extent) + ";";
    return HSA_STATUS_SUCCESS;
  };
  const struct { uint32_t instance, number, flags, block; } event{3, 0, 0, block.id};
  std::string coordinates;
  ask_aqlprofile("aqlprofile_iterate_event_coord", profile[0], event, uint64_t{9}, describe,
                 &coordinates);
  EXPECT_EQ(coordinates, "XCD 2/8;SE 1/4;INSTANCE 3/10;");
  block.name = "NONE";
  EXPECT_EQ(ask_aqlprofile("aqlprofile_get_pmc_info", profile, 5, &block), HSA_STATUS_ERROR);
}

TEST(Aqlprofile, LoadsAndRefusesCounters) {
  expect_blocks_of_an_mi300x();
  ASSERT_EQ(hsa_init(), HSA_STATUS_SUCCESS);
  hsa_ven_amd_aqlprofile_pfn_t table{};
  ASSERT_EQ(
      hsa_system_get_major_extension_table(
          HSA_EXTENSION_AMD_AQLPROFILE, hsa_ven_amd_aqlprofile_VERSION_MAJOR, sizeof table, &table),
      HSA_STATUS_SUCCESS);
  const hsa_ven_amd_aqlprofile_profile_t profile{};
  EXPECT_EQ(table.hsa_ven_amd_aqlprofile_get_info(&profile, HSA_VEN_AMD_AQLPROFILE_INFO_ENABLE_CMD,
                                                  nullptr),
            HSA_STATUS_ERROR);
  const char* why = nullptr;
  ASSERT_EQ(table.hsa_ven_amd_aqlprofile_error_string(&why), HSA_STATUS_SUCCESS);
  EXPECT_THAT(why, HasSubstr("does not simulate"));
  EXPECT_EQ(hsa_shut_down(), HSA_STATUS_SUCCESS);
}

}  // namespace
}  // namespace hsarr
