// What real ROCr over the stand-in cannot judge, because it needs a kernel to run or would crash.
#include <dlfcn.h>
#include <fcntl.h>
#include <hsarr/mock/seam.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <thread>

#include "tests/simulator_memory/simulated_gpus.h"
#include "tests/support/process.h"

namespace hsarr::mock {
namespace {

using namespace std::string_literals;

class Code : public SimulatedGpus {
 protected:
  void SetUp() override {
    SimulatedGpus::SetUp();
    create();
  }
  void create() {
    EXPECT_OK(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT,
                                        nullptr, &executable));
  }

  hsa_status_t load(const std::string& path, hsa_agent_t agent) const {
    const int file = ::open(path.c_str(), O_RDONLY);
    hsa_code_object_reader_t reader{};
    EXPECT_OK(hsa_code_object_reader_create_from_file(file, &reader));
    close(file);
    const hsa_status_t status =
        hsa_executable_load_agent_code_object(executable, agent, reader, nullptr, nullptr);
    EXPECT_OK(hsa_code_object_reader_destroy(reader));
    return status;
  }

  hsa_executable_symbol_t symbol(const char* name, hsa_agent_t agent) const {
    hsa_executable_symbol_t found{};
    EXPECT_OK(hsa_executable_get_symbol_by_name(executable, name, &agent, &found));
    return found;
  }
  template <class T>
  T* address_of(const char* name, hsa_agent_t agent) const {
    T* address = nullptr;
    EXPECT_OK(hsa_executable_symbol_get_info(
        symbol(name, agent), HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS, &address));
    return address;
  }

  // Gives the queue, and does not wait.
  hsa_queue_t* submit(const char* kernel, void* arguments, uint32_t rows = 1) const {
    hsa_queue_t* queue = nullptr;
    EXPECT_OK(hsa_queue_create(gpus[0], 64, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0, &queue));
    *static_cast<hsa_kernel_dispatch_packet_t*>(queue->base_address) = {
        .header = HSA_PACKET_TYPE_KERNEL_DISPATCH,
        .setup = 2,
        .workgroup_size_x = 1,
        .workgroup_size_y = 1,
        .grid_size_x = 1,
        .grid_size_y = rows,
        .kernel_object = reinterpret_cast<uint64_t>(address_of<char>(kernel, gpus[0])),
        .kernarg_address = arguments};
    hsa_queue_store_write_index_relaxed(queue, 1);
    hsa_signal_store_screlease(queue->doorbell_signal, 0);
    return queue;
  }
  void dispatch(const char* kernel, void* arguments, uint32_t rows = 1) const {
    hsa_queue_t* queue = submit(kernel, arguments, rows);
    EXPECT_EQ(hsa_queue_load_read_index_relaxed(queue), 1U);
  }

  hsa_executable_t executable{};
};

TEST_F(Code, EachGpuGetsARelocatedImage) {
  for (const hsa_agent_t gpu : {gpus[0], gpus[1]}) {
    ASSERT_EQ(load(HSARR_TEST_KERNELS, gpu), HSA_STATUS_SUCCESS);
    EXPECT_EQ(*address_of<int>("marker", gpu), 4711);
    EXPECT_EQ(*address_of<int*>("marker_address", gpu), address_of<int>("marker", gpu));
    EXPECT_EQ(address_of<int>("zeroed", gpu)[1023], 0);
  }
  EXPECT_NE(address_of<int>("marker", gpus[0]), address_of<int>("marker", gpus[1]));
  expect_refused(load(HSARR_TEST_KERNELS, gpus[0]), HSA_STATUS_ERROR_VARIABLE_ALREADY_DEFINED);
}

TEST_F(Code, AFailedLoadLeavesNothingBehind) {
  expect_refused(load(HSARR_TEST_EXTERNAL_KERNELS, gpus[0]), HSA_STATUS_ERROR_VARIABLE_UNDEFINED);
  expect_refused(load("/bin/sh", gpus[0]), HSA_STATUS_ERROR_INVALID_CODE_OBJECT);
  int outside[2] = {};
  EXPECT_OK(hsa_executable_agent_global_variable_define(executable, gpus[0], "outside", outside));
  ASSERT_EQ(load(HSARR_TEST_EXTERNAL_KERNELS, gpus[0]), HSA_STATUS_SUCCESS);
  EXPECT_EQ(*address_of<int*>("second_outside", gpus[0]), &outside[1]);
}

TEST_F(Code, CodeForAnotherGpuIsRefused) {
  open("mi300a");
  create();
  EXPECT_EQ(load(HSARR_TEST_KERNELS, gpus[0]), HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS);
  EXPECT_NE(misuse().find("gpu0 cannot run code for amdgcn-amd-amdhsa--gfx90a"), std::string::npos);
}

TEST_F(Code, DebuggersSeeFrozenCodeUntilItIsDestroyed) {
  const auto& debug = *static_cast<r_debug*>(dlsym(RTLD_DEFAULT, "_amdgpu_r_debug"));
  const test::TemporaryFolder folder;
  test::write_file(folder / "a b.co", test::read_file(HSARR_TEST_KERNELS));
  EXPECT_OK(load(folder / "a b.co", gpus[0]));
  EXPECT_EQ(debug.r_map, nullptr);
  EXPECT_OK(hsa_executable_freeze(executable, nullptr));
  ASSERT_NE(debug.r_map, nullptr);
  EXPECT_TRUE(std::string(debug.r_map->l_name).ends_with("/a%20b.co"));
  EXPECT_EQ(std::memcmp(reinterpret_cast<void*>(debug.r_map->l_addr), "\177ELF", 4), 0);

  const hsa_executable_t first = executable;
  const hsa_executable_symbol_t stale = symbol("marker", gpus[0]);
  create();
  EXPECT_OK(load(HSARR_TEST_KERNELS, gpus[1]));
  EXPECT_OK(hsa_executable_freeze(executable, nullptr));
  const link_map* second = debug.r_map->l_next;
  EXPECT_OK(hsa_executable_destroy(first));
  EXPECT_EQ(debug.r_map, second);
  uint32_t size = 0;
  hsa_executable_symbol_get_info(stale, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE, &size);
  EXPECT_NE(misuse().find("hsa_executable_destroy destroyed"), std::string::npos);
  force_shut_down();
  EXPECT_EQ(debug.r_map, nullptr);
  EXPECT_EQ(leaks(), std::vector<std::string>{"executable#2, made by hsa_executable_create_alt"});
}

TEST_F(Code, ADeserializedCodeObjectLoadsUntilItIsDestroyed) {
  std::string bytes = test::read_file(HSARR_TEST_KERNELS);
  hsa_code_object_t object{};
  hsa_code_symbol_t found{};
  EXPECT_OK(hsa_code_object_deserialize(bytes.data(), bytes.size(), nullptr, &object));
  EXPECT_OK(hsa_code_object_get_symbol(object, "primes", &found));
  EXPECT_OK(hsa_executable_load_code_object(executable, gpus[0], object, nullptr));
  EXPECT_OK(hsa_code_object_destroy(object));
  EXPECT_EQ(address_of<int>("primes", gpus[0])[3], 7);
  hsa_executable_load_code_object(executable, gpus[1], object, nullptr);
  EXPECT_NE(misuse().find("hsa_code_object_destroy destroyed"), std::string::npos);
}

TEST_F(Code, AProgramsKernelCompletesWithoutExecuting) {
  EXPECT_OK(load(HSARR_TEST_KERNELS, gpus[0]));
  int* marker = address_of<int>("marker", gpus[0]);
  dispatch("add_one.kd", &marker);
  EXPECT_EQ(*marker, 4711);
}

TEST_F(Code, AKernelExecutesWhenItsEventIsStepped) {
  EXPECT_OK(load(HSARR_TEST_KERNELS, gpus[0]));
  int* const marker = address_of<int>("marker", gpus[0]);
  execute_kernels();
  run_stepped();
  const hsa_queue_t* queue = submit("add_one.kd", address_of<int*>("marker_address", gpus[0]));
  EXPECT_EQ(*marker, 4711);
  EXPECT_TRUE(complete_dispatch(queue));
  EXPECT_EQ(*marker, 4712);
}

TEST_F(Code, AKernelThatUsesFreedMemoryNeverCompletes) {
  EXPECT_OK(load(HSARR_TEST_KERNELS, gpus[0]));
  char** const argument = address_of<char*>("marker_address", gpus[0]);
  EXPECT_OK(hsa_memory_free(*argument = allocate(gpus[0], 4096)));
  execute_kernels();
  const hsa_queue_t* queue = submit("add_one.kd", argument);
  settle();
  EXPECT_EQ(hsa_queue_load_read_index_relaxed(queue), 0U);
  const std::string said = misuse();
  for (const char* part : {"kernel add_one+", "lane 0", "alloc#1", "hsa_memory_free", "nearest"})
    EXPECT_NE(said.find(part), std::string::npos) << said;
}

// Code that no loader knows, behind a descriptor of zeros.
class BareKernel : public SimulatedGpus {
 protected:
  hsa_queue_t* start(uint32_t instruction) const {
    auto* words = reinterpret_cast<uint32_t*>(allocate(gpus[0], 4096));
    words[4] = 256;
    words[64] = instruction;
    execute_kernels();
    hsa_queue_t* queue = nullptr;
    EXPECT_OK(hsa_queue_create(gpus[0], 64, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0, &queue));
    *static_cast<hsa_kernel_dispatch_packet_t*>(queue->base_address) = {
        HSA_PACKET_TYPE_KERNEL_DISPATCH, 1, 64, 1, 1, 0, 64, 1, 1, 0, 0, api::to_word(words)};
    hsa_queue_store_write_index_relaxed(queue, 1);
    hsa_signal_store_screlease(queue->doorbell_signal, 0);
    return queue;
  }
};

TEST_F(BareKernel, ThatNeverEndsGoesWithItsQueueOrTheRuntime) {
  constexpr uint32_t kBranchToItself = 0xbf82ffff;
  EXPECT_OK(hsa_queue_destroy(start(kBranchToItself)));
  settle();
  EXPECT_EQ(hsa_queue_load_read_index_relaxed(start(kBranchToItself)), 0U);
  EXPECT_OK(hsa_shut_down());
}

TEST_F(BareKernel, WithAnUnknownInstructionEndsTheProcess) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT((start(0xffffffff), settle()), testing::ExitedWithCode(125),
              "kernel with no name\\+0x0 \\(ffffffff\\) has an instruction that is not known");
}

class HipKernels : public Code {
 protected:
  void SetUp() override {
    Code::SetUp();
    EXPECT_OK(load(HSARR_TEST_HIP_BUILTINS, gpus[0]));
  }
  // Arguments as 8-byte words, with room for the hidden ones.
  using Words = std::array<uint64_t, 32>;
  static uint64_t at(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }
  static uint64_t pair(uint64_t first, uint64_t second) { return first | second << 32; }
  void run(const std::string& name, Words arguments, uint32_t rows = 1) const {
    dispatch(("__amd_rocclr_" + name + ".kd").c_str(), arguments.data(), rows);
  }

  std::string out = std::string(48, '.');
};

TEST_F(HipKernels, CopyWithTheEighthArgument) {
  run("copyBuffer", {at("abcdefg"), at(&out[1]), 5});
  EXPECT_EQ(out.substr(0, 8), ".abcde..");
}

TEST_F(HipKernels, CopyABatch) {
  const uint64_t descriptors[] = {at("abcdefg"), at(out.data()), 1, pair(4, 2),
                                  at("xyz"),     at(&out[8]),    0, pair(16, 3)};
  run("copyBufferBatch", {at(descriptors)}, 2);
  EXPECT_EQ(out.substr(0, 12), "abcdef..xyz.");
}

TEST_F(HipKernels, FillWithTheSeventhArgument) {
  run("fillBufferAligned", {at(&out[2]), at("abcd"), pair(2, 2), at(&out[10])});
  EXPECT_EQ(out.substr(0, 12), "..abcdabcd..");
}

TEST_F(HipKernels, FillUnaligned) {
  Words arguments{at(&out[2]), at("ab"), 0, 0, /*tiles=*/1, 0, 0, /*pattern_size=*/2};
  arguments[13] = pair(6 | 1 << 16, 1 | 2 << 16);  // 6 bytes, a word, the tile, a word, 2 bytes
  run("fillBufferUnAligned", arguments);
  EXPECT_EQ(out, "..abababababababababababababababababababab......");
}

TEST_F(HipKernels, FillAnImage) {
  const hsa_ext_image_descriptor_t descriptor{
      HSA_EXT_IMAGE_GEOMETRY_2D,
      3,
      2,
      0,
      0,
      {HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8, HSA_EXT_IMAGE_CHANNEL_ORDER_R}};
  char* data = allocate(gpus[0], 256);
  hsa_ext_image_t image{};
  EXPECT_OK(hsa_ext_image_create(gpus[0], &descriptor, data, HSA_ACCESS_PERMISSION_RW, &image));
  run("fillImage", {image.handle, 0, 'f', 0, 'i', 0, 'u', 0, pair(1, 1), 0, pair(2, 1), 1, 2});
  EXPECT_EQ(std::string(data, 7), "\0\0\0\0uu\0"s);
}

TEST_F(HipKernels, ABatchWritesUpToItsFirstUnmetWait) {
  std::atomic<uint32_t> before = 0;
  std::atomic<uint64_t> awaited = 0;
  std::atomic<uint64_t> after = 0;
  const uint64_t operations[][6] = {
      {2, at(&before), 7}, {4, at(&awaited), 5, /*equal=*/1}, {5, at(&after), pair(1, 2)}};
  Words arguments{at(operations), 3};
  hsa_queue_t* queue = submit("__amd_rocclr_batchMemOp.kd", arguments.data());
  EXPECT_EQ(before.exchange(0), 7U);
  EXPECT_EQ(after, 0U);
  awaited = 5;
  while (hsa_queue_load_read_index_scacquire(queue) == 0) std::this_thread::yield();
  EXPECT_EQ(before, 0U);
  EXPECT_EQ(after, pair(1, 2));
}

TEST_F(HipKernels, AnUnknownOneIsExecuted) {
  auto* arguments = reinterpret_cast<uint64_t*>(allocate(gpus[0], 4096));
  arguments[0] = at(&arguments[8]);
  arguments[1] = 42;
  const hsa_queue_t* queue = submit("__amd_rocclr_fromTheFuture.kd", arguments);
  settle();
  EXPECT_EQ(hsa_queue_load_read_index_relaxed(queue), 1U);
  EXPECT_EQ(arguments[8], 42U);
}

TEST_F(HipKernels, AnUnknownOneIsLeftToTheLogInAReplay) {
  struct : Plugin {
    api::Word intercept(api::Function function, api::Word* args) override {
      return pass_on(Stage::log, function, args);
    }
  } log;
  attach(Stage::log, &log);
  testing::internal::CaptureStderr();
  run("fromTheFuture", {at(out.data())});
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  attach(Stage::log, nullptr);
}

#define ORDER(name) HSA_EXT_IMAGE_CHANNEL_ORDER_##name
#define TYPE(name) HSA_EXT_IMAGE_CHANNEL_TYPE_##name

class Images : public SimulatedGpus {
 protected:
  hsa_ext_image_t create(const hsa_ext_image_descriptor_t& descriptor) {
    hsa_ext_image_data_info_t info{};
    hsa_ext_image_t image{};
    EXPECT_OK(hsa_ext_image_data_get_info(gpus[0], &descriptor, HSA_ACCESS_PERMISSION_RW, &info));
    EXPECT_OK(hsa_ext_image_create(gpus[0], &descriptor, allocate(gpus[0], info.size),
                                   HSA_ACCESS_PERMISSION_RW, &image));
    return image;
  }
  hsa_ext_image_t one_element(uint32_t order, uint32_t type) {
    return create({HSA_EXT_IMAGE_GEOMETRY_1D, 1, 0, 0, 0, {type, order}});
  }
  std::string exported(hsa_ext_image_t image, size_t size, hsa_dim3_t range = {1, 1, 1}) {
    std::string bytes(size, '?');
    const hsa_ext_image_region_t region{{}, range};
    EXPECT_OK(hsa_ext_image_export(gpus[0], image, bytes.data(), 0, 0, &region));
    return bytes;
  }
  template <class T>
  void expect_cleared(uint32_t order, uint32_t type, std::array<T, 4> colour,
                      const std::string& bytes) {
    const hsa_ext_image_t image = one_element(order, type);
    const hsa_ext_image_region_t region{{}, {1, 1, 1}};
    EXPECT_OK(hsa_ext_image_clear(gpus[0], image, colour.data(), &region));
    EXPECT_EQ(exported(image, bytes.size() + 1), bytes + "?");
  }
};

TEST_F(Images, ImportCopyAndExportMoveRegions) {
  const hsa_ext_image_format_t format{TYPE(UNSIGNED_INT8), ORDER(R)};
  const hsa_ext_image_t volume = create({HSA_EXT_IMAGE_GEOMETRY_3D, 3, 2, 2, 0, format});
  const hsa_ext_image_t layers = create({HSA_EXT_IMAGE_GEOMETRY_2DA, 2, 2, 0, 2, format});
  const hsa_ext_image_region_t whole{{}, {3, 2, 2}};
  EXPECT_OK(hsa_ext_image_import(gpus[0], "abc-def---ABC-DEF", 4, 10, volume, &whole));
  EXPECT_EQ(exported(volume, 12, whole.range), "abcdefABCDEF");
  const hsa_dim3_t from{1, 1, 0};
  const hsa_dim3_t to{};
  const hsa_dim3_t range{2, 1, 2};
  EXPECT_OK(hsa_ext_image_copy(gpus[0], volume, &from, layers, &to, &range));
  EXPECT_EQ(exported(layers, 8, {2, 2, 2}), "ef\0\0EF\0\0"s);
  expect_refused(hsa_ext_image_copy(gpus[0], volume, &from, layers, &from, &range),
                 HSA_STATUS_ERROR_INVALID_ARGUMENT);
  EXPECT_OK(hsa_ext_image_destroy(gpus[0], volume));
  hsa_ext_image_copy(gpus[0], volume, &from, layers, &to, &range);
  EXPECT_NE(misuse().find("image#1, which"), std::string::npos);
}

TEST_F(Images, ClearingEncodesTheColour) {
  expect_cleared<float>(ORDER(BGRA), TYPE(UNORM_INT8), {1, 0.5, -1, NAN}, "\0\x80\xff\0"s);
  expect_cleared<float>(ORDER(RG), TYPE(SNORM_INT16), {-2, 1}, "\x01\x80\xff\x7f");
  expect_cleared<float>(ORDER(RGB), TYPE(UNORM_SHORT_565), {1, 0, 0}, "\0\xf8"s);
  expect_cleared<float>(ORDER(RGB), TYPE(UNORM_SHORT_101010), {0, 1, 0}, "\0\xfc\x0f\0"s);
  expect_cleared<float>(ORDER(RGBA), TYPE(HALF_FLOAT), {1, -65504, 1e9, 6e-8},
                        "\0\x3c\xff\xfb\0\x7c\x01\0"s);
  expect_cleared<float>(ORDER(A), TYPE(FLOAT), {0, 0, 0, -2}, "\0\0\0\xc0"s);
  expect_cleared<float>(ORDER(SRGBA), TYPE(UNORM_INT8), {0.5, 0, 1, 0.5}, "\xbc\0\xff\x80"s);
  expect_cleared<int>(ORDER(RA), TYPE(SIGNED_INT8), {-300, 0, 0, 5}, "\x80\x05");
  expect_cleared<int>(ORDER(R), TYPE(UNSIGNED_INT16), {70000}, "\xff\xff");
}

TEST_F(Images, OnlySrgbIsConvertedByCopying) {
  const hsa_ext_image_t linear = one_element(ORDER(RGBA), TYPE(UNORM_INT8));
  const hsa_ext_image_t srgb = one_element(ORDER(SRGBA), TYPE(UNORM_INT8));
  const hsa_ext_image_region_t all{{}, {1, 1, 1}};
  const auto copy = [&](hsa_ext_image_t from, hsa_ext_image_t to) {
    return hsa_ext_image_copy(gpus[0], from, &all.offset, to, &all.offset, &all.range);
  };
  EXPECT_OK(hsa_ext_image_import(gpus[0], "\x80\0\xff\x80", 0, 0, linear, &all));
  EXPECT_OK(copy(linear, srgb));
  EXPECT_EQ(exported(srgb, 4), "\xbc\0\xff\x80"s);
  EXPECT_OK(copy(srgb, linear));
  EXPECT_EQ(exported(linear, 4), "\x80\0\xff\x80"s);
  expect_refused(copy(linear, one_element(ORDER(R), TYPE(FLOAT))),
                 HSA_STATUS_ERROR_INVALID_ARGUMENT);
}

}  // namespace
}  // namespace hsarr::mock
