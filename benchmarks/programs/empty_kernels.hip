// Launches 100,000 kernels that do nothing, and waits for them.
#include <hip/hip_runtime.h>

__global__ void nothing() {}

int main() {
  for (int i = 0; i < 100000; ++i) nothing<<<1, 1>>>();
  return hipGetLastError() == hipSuccess && hipDeviceSynchronize() == hipSuccess ? 0 : 1;
}
