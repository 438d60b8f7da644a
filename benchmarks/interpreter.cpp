// The interpreter beside the same work as scalar host code, and beside Oclgrind on one thread.
#include <fmt/format.h>

#include <semaphore>

#include "benchmarks/cost.h"
#include "tests/interpreter/test_gpu.h"

namespace hsarr::test {
namespace {

using Floats = std::vector<float>;

struct Work {
  const char* kernel;
  bool is_square;
  uint32_t size;
  uint32_t size_for_oclgrind;
  void (*on_host)(float* out, const float* in, uint32_t n);

  uint32_t items(uint32_t n) const { return is_square ? n * n : n; }
  double steps(uint32_t n) const { return is_square ? double(n) * n * n : n; }
};

void saxpy(float* out, const float* in, uint32_t n) {
  for (uint32_t i = 0; i < n; ++i) out[i] += 3 * in[i];
}

void reduce(float* out, const float* in, uint32_t n) {
  for (uint32_t first = 0; first < n; first += 256) {
    float sum = 0;
    for (uint32_t i = first; i < first + 256; ++i) sum += in[i];
    out[first / 256] = sum;
  }
}

void multiply(float* out, const float* in, uint32_t n) {
  for (uint32_t at = 0; at < n * n; ++at) {
    float sum = 0;
    for (uint32_t k = 0; k < n; ++k) sum += in[at / n * n + k] * in[k * n + at % n];
    out[at] = sum;
  }
}

// The least time of each job. They take turns, so that a busy moment does not fall on one alone.
std::vector<double> least_seconds(const std::vector<std::function<void()>>& jobs) {
  std::vector<double> least(jobs.size(), 1e9);
  for (size_t i = 0; i < 20 * jobs.size(); ++i) {
    const auto start = std::chrono::steady_clock::now();
    jobs[i % jobs.size()]();
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
    least[i % jobs.size()] = std::min(least[i % jobs.size()], spent.count());
  }
  return least;
}

class Interpreted {
 public:
  Interpreted(const Work& work, Floats& in, size_t threads)
      : out(in.size()), work_(work), arguments_{gpu_.show(out), gpu_.show(in), work.size} {
    gpu_.load(build_path("benchmarks/programs/arithmetic.co"));
    gpu_.choose(work.kernel);
    cores_.start_threads(threads);
  }

  void operator()() {
    start();
    wait();
  }
  void wait() { ended_.acquire(); }
  void start() {
    const uint32_t n = work_.size;
    cores_.add(work_.is_square ? gpu_.start({n, n, 1}, {16, 16, 1}, arguments_)
                               : gpu_.start({n, 1, 1}, {256, 1, 1}, arguments_));
  }

  Floats out;

 private:
  TestGpu gpu_{"gfx90a"};
  const Work& work_;
  std::vector<uint64_t> arguments_;
  std::binary_semaphore ended_{0};
  gpu::Cores cores_{[this] { ended_.release(); }};
};

// Of a whole process, start-up included.
double oclgrinds_seconds(const Work& work, uint32_t n, const TemporaryFolder& folder) {
  write_file(
      folder / "run.sim",
      fmt::format(
          "{}\n{}\n{} {} 1\n{} 1\n<size={bytes} fill=0>\n<size={bytes} fill=1>\n<size=8> {}\n",
          source_path("benchmarks/programs/arithmetic.cl"), work.kernel, n, work.is_square ? n : 1,
          work.is_square ? "16 16" : "256 1", n, fmt::arg("bytes", 4 * work.items(n))));
  const Words command{"oclgrind-kernel", "--num-threads", "1", folder / "run.sim"};
  return least_of(3, [&] { return cost_of(command); }).seconds;
}

void measure(const Work& work, const TemporaryFolder& folder, Counters& counters) {
  const uint32_t n = work.size;
  Floats in(work.items(n));
  for (size_t i = 0; i < in.size(); ++i) in[i] = i % 7;
  Floats expected(in.size());
  Interpreted on_one(work, in, 1);
  Interpreted on_two(work, in, 2);
  // What the machine's second core is worth: the same work twice, with nothing shared.
  Interpreted first(work, in, 1);
  Interpreted second(work, in, 1);
  const auto both = [&] {
    first.start();
    second();
    first.wait();
  };
  const std::vector<double> seconds =
      least_seconds({[&] { work.on_host(expected.data(), in.data(), n); }, std::ref(on_one),
                     std::ref(on_two), both});
  if (on_one.out != expected || on_two.out != expected)
    throw std::runtime_error("the results differ from the host's");
  const double one_core = seconds[1];
  counters["one_core_ms"] = 1e3 * one_core;
  counters["to_host"] = one_core / seconds[0];
  counters["two_cores_gain"] = one_core / seconds[2];
  counters["two_apart_gain"] = 2 * one_core / seconds[3];

  const uint32_t least = work.is_square ? 16 : 256;
  const double oclgrind = oclgrinds_seconds(work, work.size_for_oclgrind, folder) -
                          oclgrinds_seconds(work, least, folder);
  counters["oclgrind_to_ours"] =
      oclgrind / work.steps(work.size_for_oclgrind) / (one_core / work.steps(n));
}

const Measurement kSaxpy("execute_saxpy", [](const auto& folder, Counters& counters) {
  measure({"saxpy", false, 1 << 24, 1 << 18, saxpy}, folder, counters);
});
const Measurement kReduce("execute_reduction", [](const auto& folder, Counters& counters) {
  measure({"reduce", false, 1 << 24, 1 << 16, reduce}, folder, counters);
});
const Measurement kMultiply("execute_matrix_product", [](const auto& folder, Counters& counters) {
  measure({"multiply", true, 400, 96, multiply}, folder, counters);
});

}  // namespace
}  // namespace hsarr::test
