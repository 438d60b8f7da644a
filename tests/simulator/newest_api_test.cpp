// Functions that only the newest headers have. No packaged ROCr has them, so these tests hold the
// simulator to what the headers say. docs/differences.md tells how to build with those headers.
#include <array>
#include <atomic>

#include "tests/simulator/simulator.h"

#ifdef HSARR_HAS_hsa_amd_queue_create
namespace hsarr::test {
namespace {

class NewestApi : public Simulator {
 protected:
  void SetUp() override {
    mock::collect_misuse(true);
    EXPECT_OK(hsa_init());
  }

  static uint32_t number(hsa_queue_t* queue, hsa_queue_info_attribute_t attribute) {
    uint32_t value = 0;
    EXPECT_OK(hsa_amd_queue_get_info(queue, attribute, &value));
    return value;
  }
  static hsa_queue_t* acquire(hsa_amd_queue_priority_t priority = HSA_AMD_QUEUE_PRIORITY_NORMAL) {
    hsa_queue_t* queue = nullptr;
    EXPECT_OK(hsa_amd_counted_queue_acquire(gpu(), HSA_QUEUE_TYPE_MULTI, priority, nullptr, nullptr,
                                            0, &queue));
    return queue;
  }
  static void expect_runs(hsa_queue_t* queue) {
    const hsa_signal_t done = make_signal();
    submit(queue, dispatch(done));
    EXPECT_EQ(value_of(done), 0);
  }

  static hsa_amd_memory_copy_op_t copy(hsa_amd_memory_copy_op_type_t type, hsa_signal_t done,
                                       void* to, void* from, size_t size) {
    hsa_amd_memory_copy_op_t operation{HSA_AMD_MEMORY_COPY_OP_VERSION, static_cast<uint16_t>(type)};
    operation.completion_signal = done;
    operation.dst = to;
    operation.src = from;
    operation.dst_agent = operation.src_agent = gpu();
    operation.size = size;
    return operation;
  }
};

TEST_F(NewestApi, EachDescribedQueueSucceedsOrFailsByItself) {
  const uint32_t mask = 0xf0;
  std::array<hsa_amd_queue_create_desc_t, 3> wanted{};
  wanted.fill({.version = HSA_AMD_QUEUE_CREATE_DESC_VERSION, .queue_size_bytes = 8192});
  wanted[0].engine.compute.cu_mask = &mask;
  wanted[0].engine.compute.cu_mask_count = 32;
  wanted[1].queue_size_bytes = 5000;
  EXPECT_EQ(hsa_amd_queue_create(gpu(), wanted.data(), 3), HSA_STATUS_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(misuse_messages().size(), 1U);
  EXPECT_EQ(wanted[1].queue, nullptr);
  ASSERT_TRUE(wanted[0].queue && wanted[2].queue);
  EXPECT_EQ(wanted[0].queue->size, 128U);
  uint32_t found = 0;
  EXPECT_OK(hsa_amd_queue_cu_get_mask(wanted[0].queue, 32, &found));
  EXPECT_EQ(found, mask);
  expect_runs(wanted[2].queue);
}

TEST_F(NewestApi, CountedQueuesShareTheLeastUsedOfTheirPriority) {
  std::array<hsa_queue_t*, 5> queues{};
  for (hsa_queue_t*& queue : queues) queue = acquire();
  EXPECT_NE(queues[4], queues[0]);
  EXPECT_EQ(number(queues[4], HSA_QUEUE_INFO_HW_ID), number(queues[0], HSA_QUEUE_INFO_HW_ID));
  EXPECT_EQ(number(queues[0], HSA_QUEUE_INFO_USE_COUNT), 2U);
  EXPECT_EQ(number(acquire(HSA_AMD_QUEUE_PRIORITY_HIGH), HSA_QUEUE_INFO_USE_COUNT), 1U);
  EXPECT_EQ(number(make_queue(), HSA_QUEUE_INFO_USE_COUNT), UINT32_MAX);
  expect_runs(queues[0]);
  expect_runs(queues[4]);
  EXPECT_EQ(hsa_queue_load_read_index_relaxed(queues[0]), 2U);

  const uint32_t freed = number(queues[2], HSA_QUEUE_INFO_HW_ID);
  EXPECT_OK(hsa_amd_counted_queue_release(queues[2]));
  EXPECT_EQ(number(acquire(), HSA_QUEUE_INFO_HW_ID), freed);
  EXPECT_EQ(misuse_messages(), Texts{});
  EXPECT_EQ(hsa_amd_counted_queue_release(queues[2]), HSA_STATUS_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(hsa_amd_queue_cu_set_mask(queues[0], 0, nullptr), HSA_STATUS_ERROR_INVALID_QUEUE);
}

TEST_F(NewestApi, ABatchCopySignalsOnceForEachOperation) {
  std::string from = "abcdefgh";
  std::string to = "............";
  const hsa_signal_t gate = make_signal();
  const hsa_signal_t done = make_signal(4);
  hsa_agent_t agents[] = {gpu(), gpu()};
  void* sources[] = {&from[0], &from[2]};
  void* destinations[] = {&to[0], &to[2]};
  size_t sizes[] = {1, 2};
  void* listeners[] = {&to[5], &to[7]};
  void* late = nullptr;
  std::array operations{copy(HSA_AMD_MEMORY_COPY_OP_LINEAR, done, destinations, sources, 0),
                        copy(HSA_AMD_MEMORY_COPY_OP_LINEAR_BROADCAST, done, listeners, &from[4], 1),
                        copy(HSA_AMD_MEMORY_COPY_OP_LINEAR_SWAP, done, &to[9], &from[6], 2),
                        copy(HSA_AMD_MEMORY_COPY_OP_LINEAR_INDIRECT_SRC, done, &to[11], &late, 1)};
  operations[0].size_list = sizes;
  operations[0].num_entries = operations[1].num_entries = 2;
  operations[0].dst_agent_list = operations[1].dst_agent_list = agents;
  operations[2].dst_size = 2;
  EXPECT_OK(hsa_amd_memory_async_batch_copy(operations.data(), 4, 1, &gate));
  EXPECT_EQ(value_of(done), 4);
  late = &from[1];
  hsa_signal_store_screlease(gate, 0);
  EXPECT_EQ(wait_for_zero(done), 0);
  EXPECT_EQ(to, "a.cd.e.e.ghb");
  EXPECT_EQ(from, "abcdef..");
}

TEST_F(NewestApi, ABatchCopyWaitsForOneWordAndChangesAnother) {
  char from = 'x';
  char to = '.';
  std::atomic<uint64_t> awaited = 0x102;
  uint64_t told = 10;
  auto operation = copy(HSA_AMD_MEMORY_COPY_OP_LINEAR, make_signal(), &to, &from, 1);
  operation.wait = {
      .function = HSA_AMD_MEMORY_COPY_WAIT_GT, .addr = &awaited, .value = 2, .mask = 0xff};
  operation.signal = {.operation = HSA_AMD_MEMORY_COPY_SIGNAL_SUB, .addr = &told, .data = 3};
  EXPECT_OK(hsa_amd_memory_async_batch_copy(&operation, 1, 0, nullptr));
  EXPECT_EQ(to, '.');
  awaited = 3;
  EXPECT_EQ(wait_for_zero(operation.completion_signal), 0);
  EXPECT_EQ(to, 'x');
  EXPECT_EQ(told, 7U);
}

TEST_F(NewestApi, ABatchWithOneBadOperationCopiesNothing) {
  char from = 'x';
  char to = '.';
  const hsa_signal_t done = make_signal(2);
  const std::array operations{copy(HSA_AMD_MEMORY_COPY_OP_LINEAR, done, &to, &from, 1),
                              copy(HSA_AMD_MEMORY_COPY_OP_LINEAR, done, nullptr, &from, 1)};
  EXPECT_EQ(hsa_amd_memory_async_batch_copy(operations.data(), 2, 0, nullptr),
            HSA_STATUS_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(to, '.');
}

}  // namespace
}  // namespace hsarr::test
#endif
