// Memory with more than one way to it: IPC, SVM, DMA-BUF descriptors and virtual memory.
#include <array>

#include "tests/conformance/runtime.h"
#include "tests/support/headers.h"

namespace hsarr::conformance {
namespace {

using Sharing = Runtime;

constexpr size_t kSize = 4 << 20;

uint32_t word_at(const void* address) {
  uint32_t word = 0;
  EXPECT_OK(hsa_memory_copy(&word, address, sizeof word));
  return word;
}

int type_of(void* address) {
  hsa_amd_pointer_info_t info{.size = sizeof info};
  EXPECT_OK(hsa_amd_pointer_info(address, &info, nullptr, nullptr, nullptr));
  return info.type;
}

TEST_F(Sharing, IpcMemory) {
  char* original = allocate(gpu_pool, kSize);
  hsa_amd_ipc_memory_t handle{};
  void* attached = nullptr;
  AGREE(hsa_amd_ipc_memory_create(nullptr, kSize, &handle));
  AGREE(hsa_amd_ipc_memory_create(original, kSize, nullptr));
  AGREE(hsa_amd_ipc_memory_create(original + 4096, 4096, &handle));
  AGREE(hsa_amd_ipc_memory_create(original, 4096, &handle));
  ASSERT_OK(hsa_amd_ipc_memory_create(original, kSize, &handle));
  AGREE(hsa_amd_ipc_memory_attach(&handle, kSize, 1, &gpu, nullptr));
  AGREE(hsa_amd_ipc_memory_attach(&handle, kSize, 1, nullptr, &attached));
  ASSERT_OK(hsa_amd_ipc_memory_attach(&handle, kSize, 1, &gpu, &attached));
  AGREE(attached == original);
  AGREE(type_of(attached));
  EXPECT_OK(hsa_amd_memory_fill(original, 77, 1));
  EXPECT_EQ(word_at(attached), 77U);
  EXPECT_OK(hsa_amd_ipc_memory_detach(attached));
  AGREE(hsa_amd_ipc_memory_detach(original));
  AGREE(hsa_amd_ipc_memory_detach(nullptr));
  EXPECT_EQ(word_at(original), 77U);
}

TEST_F(Sharing, IpcSignals) {
  const hsa_signal_t original = make_signal(3, HSA_AMD_SIGNAL_IPC);
  hsa_amd_ipc_signal_t handle{};
  hsa_signal_t attached{};
  AGREE(hsa_amd_ipc_signal_create(make_signal(), &handle));
  AGREE(hsa_amd_ipc_signal_create(original, nullptr));
  ASSERT_OK(hsa_amd_ipc_signal_create(original, &handle));
  AGREE(hsa_amd_ipc_signal_attach(nullptr, &attached));
  AGREE(hsa_amd_ipc_signal_attach(&handle, nullptr));
  ASSERT_OK(hsa_amd_ipc_signal_attach(&handle, &attached));
  hsa_signal_add_screlease(attached, 4);
  EXPECT_EQ(hsa_signal_load_scacquire(original), 7);
  EXPECT_OK(hsa_signal_destroy(attached));
  EXPECT_EQ(hsa_signal_load_scacquire(original), 7);
}

TEST_F(Sharing, SvmAttributes) {
  alignas(4096) static std::array<char, 8192> pages;
  const auto read = [&](size_t size) {
    std::array<hsa_amd_svm_attribute_pair_t, 7> pairs{
        {{HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG},
         {HSA_AMD_SVM_ATTRIB_READ_ONLY},
         {HSA_AMD_SVM_ATTRIB_HIVE_LOCAL},
         {HSA_AMD_SVM_ATTRIB_MIGRATION_GRANULARITY},
         {HSA_AMD_SVM_ATTRIB_PREFERRED_LOCATION},
         {HSA_AMD_SVM_ATTRIB_PREFETCH_LOCATION},
         {HSA_AMD_SVM_ATTRIB_ACCESS_QUERY, gpu.handle}}};
    EXPECT_OK(hsa_amd_svm_attributes_get(pages.data(), size, pairs.data(), pairs.size()));
    return std::tuple(pairs[0].value, pairs[1].value != 0, pairs[2].value != 0, pairs[3].value,
                      name_of({pairs[4].value}), name_of({pairs[5].value}), pairs[6].attribute);
  };
  const auto write = [&](uint64_t attribute, uint64_t value) {
    hsa_amd_svm_attribute_pair_t pair{attribute, value};
    return hsa_amd_svm_attributes_set(pages.data(), 4096, &pair, 1);
  };
  AGREE(read(4096));
  EXPECT_OK(write(HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG, HSA_AMD_SVM_GLOBAL_FLAG_COARSE_GRAINED));
  EXPECT_OK(write(HSA_AMD_SVM_ATTRIB_READ_ONLY, 1));
  EXPECT_OK(write(HSA_AMD_SVM_ATTRIB_MIGRATION_GRANULARITY, 4));
  EXPECT_OK(write(HSA_AMD_SVM_ATTRIB_PREFERRED_LOCATION, other_gpu.handle));
  EXPECT_OK(write(HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE, gpu.handle));
  AGREE(read(4096));
  AGREE(read(8192));
  AGREE(write(0x7777, 0));
  AGREE(write(HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG, 0x7777));
  AGREE(write(HSA_AMD_SVM_ATTRIB_PREFETCH_LOCATION, gpu.handle));
  AGREE(write(HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE, 0));

  const hsa_signal_t gate = make_signal();
  const hsa_signal_t done = make_signal();

  ASSERT_OK(hsa_amd_svm_prefetch_async(pages.data(), 4096, gpu, 1, &gate, done));
  EXPECT_TRUE(stays(done));
  hsa_signal_store_screlease(gate, 0);
  EXPECT_TRUE(reaches(done));
  AGREE(read(4096));
}

TEST_F(Sharing, InteropRefusesWhatIsNoGraphicsBuffer) {
  size_t size = 0;
  void* mapped = nullptr;
  AGREE(hsa_amd_interop_map_buffer(1, &gpu, -1, 0, &size, &mapped, nullptr, nullptr));
  AGREE(hsa_amd_interop_map_buffer(0, &gpu, -1, 0, &size, &mapped, nullptr, nullptr));
  AGREE(hsa_amd_interop_map_buffer(1, &gpu, -1, 1, &size, &mapped, nullptr, nullptr));
  AGREE(hsa_amd_interop_map_buffer(1, &gpu, -1, 0, nullptr, &mapped, nullptr, nullptr));
  AGREE(hsa_amd_interop_unmap_buffer(nullptr));
}

#if HSARR_HEADERS >= 63
TEST_F(Sharing, DmaBufDescriptors) {
  char* memory = allocate(gpu_pool, kSize);
  int descriptor = -1;
  uint64_t offset = 0;
  AGREE(hsa_amd_portable_export_dmabuf(memory, 0, &descriptor, &offset));
  AGREE(hsa_amd_portable_export_dmabuf(memory, kSize + 1, &descriptor, &offset));
  AGREE(hsa_amd_portable_export_dmabuf(memory, 1, nullptr, &offset));
  AGREE(hsa_amd_portable_export_dmabuf(not_an_object(), 1, &descriptor, &offset));
  AGREE(hsa_amd_portable_export_dmabuf(allocate(host_pool, 1), 1, &descriptor, &offset));
  AGREE(hsa_amd_portable_close_dmabuf(-1));

  const Difference exporting("dma-buf");
  AGREE(hsa_amd_portable_export_dmabuf(memory + 8192, 16, &descriptor, &offset));
  AGREE(offset);
  size_t size = 0;
  void* mapped = nullptr;
  AGREE(hsa_amd_interop_map_buffer(1, &gpu, descriptor, 0, &size, &mapped, nullptr, nullptr));
  AGREE(hsa_amd_interop_unmap_buffer(mapped));
  AGREE(hsa_amd_portable_close_dmabuf(descriptor));
}

#endif

}  // namespace
}  // namespace hsarr::conformance
