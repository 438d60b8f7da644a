// rocThrust as its manual uses it: fill, transform, reduce, scan and sort.
#include <thrust/device_vector.h>
#include <thrust/functional.h>
#include <thrust/host_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/transform.h>

#include <cstdio>

int main() {
  thrust::device_vector<int> values(1000);
  thrust::sequence(values.begin(), values.end());
  thrust::transform(values.begin(), values.end(), values.begin(), thrust::negate<int>());
  std::printf("sum %d\n", thrust::reduce(values.begin(), values.end()));
  thrust::inclusive_scan(values.begin(), values.end(), values.begin());
  thrust::sort(values.begin(), values.end());
  const thrust::host_vector<int> sorted = values;
  std::printf("from %d to %d\n", sorted.front(), sorted.back());
}
