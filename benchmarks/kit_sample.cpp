// What kit_compile.cpp compiles: one test, over the kit or over a mock class with two methods.
#ifdef WITH_KIT
#include <hsarr/kit.h>

using Sample = hsarr::kit::Test;
#else
#include <gmock/gmock.h>
#include <hsa/hsa.h>

struct Sample : testing::Test {
  struct Runtime {
    MOCK_METHOD(hsa_status_t, hsa_signal_create,
                (hsa_signal_value_t, uint32_t, const hsa_agent_t*, hsa_signal_t*));
    MOCK_METHOD(hsa_status_t, hsa_signal_destroy, (hsa_signal_t));
  } runtime;
};
#endif

using testing::_;

TEST_F(Sample, MocksTwoFunctions) {
  EXPECT_CALL(runtime, hsa_signal_create(1, 0, _, _)).WillOnce(testing::Return(HSA_STATUS_ERROR));
  EXPECT_CALL(runtime, hsa_signal_destroy(_)).Times(0);
  hsa_signal_t signal{};
  EXPECT_EQ(hsa_signal_create(1, 0, nullptr, &signal), HSA_STATUS_ERROR);
}
