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

TEST(Aqlprofile, LoadsAndRefusesCounters) {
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
