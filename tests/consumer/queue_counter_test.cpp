#include <hsarr/kit.h>

int queues_counted();

using hsarr::kit::Named;
using hsarr::kit::Queue;
using testing::_;
using QueueCounter = hsarr::kit::Test;

TEST_F(QueueCounter, DoesNotCountAQueueThatTheRuntimeRefused) {
  EXPECT_CALL(runtime, hsa_queue_create(Named("gpu0"), _, _, _, _, _, _, _));
  EXPECT_CALL(runtime, hsa_queue_create(Named("gpu1"), _, _, _, _, _, _, _))
      .WillOnce(testing::Return(HSA_STATUS_ERROR_OUT_OF_RESOURCES));
  runtime.init();

  Queue(runtime.gpu(0)).dispatch("saxpy").wait();
  EXPECT_THROW(Queue(runtime.gpu(1)), hsarr::kit::CallFailed);
  EXPECT_EQ(queues_counted(), 1);
}
