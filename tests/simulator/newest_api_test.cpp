// Functions that are newer than ROCm 7.2. No packaged ROCr has them, so these tests hold the
// simulator to what AMD's development headers say.
#include <array>
#include <atomic>

#include "core/model/batch_copy.h"
#include "tests/simulator/simulator.h"

namespace hsarr::test {
namespace {

using api::to_word;
using api::newer::QueueDescription;
using model::CopyOperation;

// Attributes of a queue.
constexpr uint32_t kUseCount = 2;
constexpr uint32_t kHardwareId = 3;

// With our own types, whether or not the headers have the function.
template <api::Function F>
auto* newer() {
  return reinterpret_cast<typename api::newer::SignatureOf<F>::Type*>(
      *api::find_slot(mock::live_table(), F));
}

class NewestApi : public Simulator {
 protected:
  void SetUp() override {
    mock::collect_misuse(true);
    mock::use_release(api::Release::next);
    EXPECT_OK(hsa_init());
  }

  static uint32_t number(hsa_queue_t* queue, uint32_t attribute) {
    uint32_t value = 0;
    EXPECT_OK(newer<api::Function::hsa_amd_queue_get_info>()(queue, attribute, &value));
    return value;
  }
  static hsa_queue_t* acquire(hsa_amd_queue_priority_t priority = HSA_AMD_QUEUE_PRIORITY_NORMAL) {
    hsa_queue_t* queue = nullptr;
    EXPECT_OK(newer<api::Function::hsa_amd_counted_queue_acquire>()(
        gpu(), HSA_QUEUE_TYPE_MULTI, priority, nullptr, nullptr, 0, &queue));
    return queue;
  }
  static void expect_runs(hsa_queue_t* queue) {
    const hsa_signal_t done = make_signal();
    submit(queue, dispatch(done));
    EXPECT_EQ(value_of(done), 0);
  }

  static CopyOperation copy(CopyOperation::Type type, hsa_signal_t done, void* to, void* from,
                            size_t size) {
    return {.version = CopyOperation::kVersion,
            .type = type,
            .completion_signal = done,
            .source = to_word(from),
            .source_agent = gpu(),
            .destination_agent = gpu().handle,
            .destination = to_word(to),
            .size = size};
  }
};

TEST_F(NewestApi, EachDescribedQueueSucceedsOrFailsByItself) {
  const uint32_t mask = 0xf0;
  std::array<QueueDescription, 3> wanted{};
  wanted.fill({.version = QueueDescription::kVersion, .queue_size_bytes = 8192});
  wanted[0].compute.cu_mask = &mask;
  wanted[0].compute.cu_mask_count = 32;
  wanted[1].queue_size_bytes = 5000;
  EXPECT_EQ(newer<api::Function::hsa_amd_queue_create>()(gpu(), wanted.data(), 3),
            HSA_STATUS_ERROR_INVALID_ARGUMENT);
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
  EXPECT_EQ(number(queues[4], kHardwareId), number(queues[0], kHardwareId));
  EXPECT_EQ(number(queues[0], kUseCount), 2U);
  EXPECT_EQ(number(acquire(HSA_AMD_QUEUE_PRIORITY_HIGH), kUseCount), 1U);
  EXPECT_EQ(number(make_queue(), kUseCount), UINT32_MAX);
  expect_runs(queues[0]);
  expect_runs(queues[4]);
  EXPECT_EQ(hsa_queue_load_read_index_relaxed(queues[0]), 2U);

  const uint32_t freed = number(queues[2], kHardwareId);
  EXPECT_OK(newer<api::Function::hsa_amd_counted_queue_release>()(queues[2]));
  EXPECT_EQ(number(acquire(), kHardwareId), freed);
  EXPECT_EQ(misuse_messages(), Texts{});
  EXPECT_EQ(newer<api::Function::hsa_amd_counted_queue_release>()(queues[2]),
            HSA_STATUS_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(hsa_amd_queue_cu_set_mask(queues[0], 0, nullptr), HSA_STATUS_ERROR_INVALID_QUEUE);
}

TEST_F(NewestApi, ABatchCopySignalsOnceForEachOperation) {
  std::string from = "abcdefgh";
  std::string to = "............";
  const hsa_signal_t gate = make_signal();
  const hsa_signal_t done = make_signal(4);
  hsa_agent_t agents[] = {gpu(), gpu()};
  void* sources[] = {from.data(), &from[2]};
  void* destinations[] = {to.data(), &to[2]};
  size_t sizes[] = {1, 2};
  void* listeners[] = {&to[5], &to[7]};
  void* late = nullptr;
  std::array operations{copy(CopyOperation::Type::linear, done, destinations, sources, 0),
                        copy(CopyOperation::Type::broadcast, done, listeners, &from[4], 1),
                        copy(CopyOperation::Type::swap, done, &to[9], &from[6], 2),
                        copy(CopyOperation::Type::indirect_source, done, &to[11], &late, 1)};
  operations[0].size = to_word(+sizes);
  operations[0].entry_count = operations[1].entry_count = 2;
  operations[0].destination_agent = operations[1].destination_agent = to_word(+agents);
  operations[2].destination_size = 2;
  EXPECT_OK(
      newer<api::Function::hsa_amd_memory_async_batch_copy>()(operations.data(), 4, 1, &gate));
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
  auto operation = copy(CopyOperation::Type::linear, make_signal(), &to, &from, 1);
  operation.wait = {.comparison = CopyOperation::kGreater,
                    .address = to_word(&awaited),
                    .value = 2,
                    .mask = 0xff};
  operation.signal = {
      .operation = CopyOperation::Signal::subtract, .address = to_word(&told), .value = 3};
  EXPECT_OK(newer<api::Function::hsa_amd_memory_async_batch_copy>()(&operation, 1, 0, nullptr));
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
  const std::array operations{copy(CopyOperation::Type::linear, done, &to, &from, 1),
                              copy(CopyOperation::Type::linear, done, nullptr, &from, 1)};
  EXPECT_EQ(
      newer<api::Function::hsa_amd_memory_async_batch_copy>()(operations.data(), 2, 0, nullptr),
      HSA_STATUS_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(to, '.');
}

}  // namespace
}  // namespace hsarr::test
