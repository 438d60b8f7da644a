// small_kernel device|pinned|loose|read-only MIB
//
// Repeats a small kernel, a wait and a read of one result, in a large allocation, and prints the
// microseconds of one round in its quickest batch. Under `loose` the allocation is pinned and the
// kernel loads an index, so that it may write anywhere. Under `read-only` a kernel reads it, and
// writes to device memory.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#define WORK_ITEM __builtin_amdgcn_workitem_id_x()

__global__ void add_one(int* data) { data[WORK_ITEM] += 1; }
__global__ void add_anywhere(int* data) {
  __shared__ volatile int zero;
  zero = 0;
  data[int(WORK_ITEM) + zero] += 1;
}
__global__ void double_into(int* to, const int* from, int count) {
  for (int i = WORK_ITEM; i < count; i += 64) to[i] = from[i] * 2 % (1 << 24);
}

int main(int /*argc*/, char** argv) {
  const std::string kind = argv[1];
  const size_t size = std::stoul(argv[2]) << 20;
  int* large = nullptr;
  int* small = nullptr;
  if (hipMalloc(&small, 4096) != hipSuccess ||
      (kind == "device" ? hipMalloc(&large, size) : hipHostMalloc(&large, size)) != hipSuccess) {
    return 1;
  }
  if (kind != "device") std::memset(large, 1, size);
  bool has_failed = false;
  const auto round = [&] {
    if (kind == "read-only") {
      double_into<<<1, 64>>>(small, large, 64);
    } else if (kind == "loose") {
      add_anywhere<<<1, 64>>>(large);
    } else {
      add_one<<<1, 64>>>(large);
    }
    int result = 0;
    has_failed |= hipDeviceSynchronize() != hipSuccess ||
                  hipMemcpy(&result, kind == "read-only" ? small : large, sizeof result,
                            hipMemcpyDefault) != hipSuccess;
  };
  round();
  // Such a batch fills several of a log's chunks, so it pays its share of them.
  const int rounds = kind == "loose" ? std::max<int>(4, 2000 / (size >> 20)) : 5000;
  double least = 1e9;
  for (int batches = kind == "device" ? 10 : kind == "loose" ? 1 : 4; batches > 0; --batches) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < rounds; ++i) round();
    const std::chrono::duration<double, std::micro> spent =
        std::chrono::steady_clock::now() - start;
    least = std::min(least, spent.count() / rounds);
  }
  std::printf("%f\n", least);
  return has_failed ? 1 : 0;
}
