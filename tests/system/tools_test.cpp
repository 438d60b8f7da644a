// The runtime, as tools open it by name.
#include <dlfcn.h>
#include <gmock/gmock.h>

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

}  // namespace
}  // namespace hsarr
