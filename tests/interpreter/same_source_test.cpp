// Kernels must give what host builds of the same source give.
#include <dlfcn.h>
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

#include "tests/interpreter/test_gpu.h"
#include "tests/support/process.h"

namespace hsarr::test {
namespace {

// Often with few digits, or at either end of the range, where mistakes hide.
uint64_t random_number(std::mt19937_64& random, int bits, int mantissa_bits) {
  const uint64_t top = gpu::low_bits(bits - 1 - mantissa_bits);
  const uint64_t mantissas[] = {random(), random(), random() << (mantissa_bits - 3),
                                0,        1,        UINT64_MAX};
  const uint64_t exponents[] = {
      random(),     random(),          top / 2 + random() % 9 - 4, top / 2 + random() % 64,
      random() % 3, top - random() % 3};
  return random() % 2 << (bits - 1) | (exponents[random() % 6] & top) << mantissa_bits |
         (mantissas[random() % 6] & gpu::low_bits(mantissa_bits));
}

uint64_t random_word(std::mt19937_64& random, const std::string& kernel) {
  const auto many = [&](int bits, int mantissa_bits) {
    uint64_t word = 0;
    for (int at = 0; at < 64; at += bits) word |= random_number(random, bits, mantissa_bits) << at;
    return word;
  };
  if (kernel.starts_with("f16")) return many(16, 10);
  if (kernel.starts_with("f32")) return many(32, 23);
  if (kernel.starts_with("f64")) return many(64, 52);
  const uint64_t choices[] = {random(), random() >> random() % 64, random() % 4, many(32, 23)};
  return choices[random() % 4] ^ (random() % 2 - 1);
}

void expect_hosts_results(const std::string& build,
                          gpu::VectorUnit unit = gpu::best_vector_unit()) {
  constexpr uint32_t kItems = 4001;  // so that the last wave is not full
  void* const host = dlopen(build_path("tests/interpreter/same_source.so").c_str(), RTLD_NOW);
  ASSERT_TRUE(host) << dlerror();
  std::vector<uint64_t> in(3 * kItems);
  std::vector<uint64_t> out(kItems);
  TestGpu gpu(build.substr(0, 6), unit);
  gpu.load(build_path("tests/interpreter/" + build + ".co"));
  const std::vector<uint64_t> arguments{gpu.show(in), gpu.show(out)};
  ASSERT_GT(gpu.code().kernels.size(), 70U);
  std::mt19937_64 random(std::hash<std::string>()(build));
  for (const code::Kernel& kernel : gpu.code().kernels) {
    const std::string name(kernel.name());
    for (uint64_t& word : in) word = random_word(random, name);
    gpu.choose(name);
    EXPECT_EQ(gpu.run(kItems, 128, arguments), "") << name;
    const auto on_host =
        reinterpret_cast<uint64_t (*)(uint64_t, uint64_t, uint64_t)>(dlsym(host, name.c_str()));
    for (uint32_t i = 0; i < kItems; ++i) {
      const uint64_t* const given = &in[3 * i];
      const uint64_t expected = on_host(given[0], given[1], given[2]);
      if (out[i] == expected) continue;
      ADD_FAILURE() << fmt::format("{}({:#x}, {:#x}, {:#x}) is {:#x}, and {:#x} on the host", name,
                                   given[0], given[1], given[2], out[i], expected);
      break;
    }
  }
}

TEST(SameSource, OnGfx90aUnoptimised) { expect_hosts_results("gfx90a-O0"); }
TEST(SameSource, OnGfx90aAtLevel1) { expect_hosts_results("gfx90a-O1"); }
TEST(SameSource, OnGfx90aAtLevel3) { expect_hosts_results("gfx90a-O3"); }
TEST(SameSource, OnGfx942Unoptimised) { expect_hosts_results("gfx942-O0"); }
TEST(SameSource, OnGfx942AtLevel2) { expect_hosts_results("gfx942-O2"); }
TEST(SameSource, OnOlderHosts) {
  expect_hosts_results("gfx90a-O3", gpu::VectorUnit::sse2);
  expect_hosts_results("gfx90a-O3", std::min(gpu::best_vector_unit(), gpu::VectorUnit::avx2));
}

}  // namespace
}  // namespace hsarr::test
