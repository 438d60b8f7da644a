// Loops of HSA calls for the benchmarks to trace. Each takes a count, and prints the processor time
// that its threads spent in one call, in nanoseconds.
#include <fcntl.h>

#include <atomic>
#include <barrier>
#include <ctime>
#include <numeric>
#include <thread>

#include "fixtures/programs/hsa/device.h"

namespace scenario {
namespace {

int64_t count() { return std::stoll(argument()); }

double thread_nanoseconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return 1e9 * time.tv_sec + time.tv_nsec;
}

template <class Call>
double nanoseconds_each(int64_t calls, const Call& call) {
  const double start = thread_nanoseconds();
  for (int64_t i = 0; i < calls; ++i) call(i);
  return (thread_nanoseconds() - start) / calls;
}

template <class Call>
void repeat(const Call& call) {
  std::printf("%f\n", nanoseconds_each(count(), call));
}

// With a signal that only devices may wait for, ROCr's store is one instruction.
struct Signal {
  Signal() { OK(hsa_amd_signal_create(0, 0, nullptr, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &handle)); }
  ~Signal() { hsa_signal_destroy(handle); }
  Signal(const Signal&) = delete;
  Signal& operator=(const Signal&) = delete;

  hsa_signal_t handle{};
};

// Elapsed time, so that waiting for another thread's lock counts.
void store_on_threads(size_t thread_count) {
  std::vector<double> each(thread_count);
  std::barrier start(static_cast<ptrdiff_t>(thread_count));
  std::vector<std::jthread> threads;
  threads.reserve(thread_count);
  for (double& nanoseconds : each) {
    threads.emplace_back([&, calls = count()] {
      const Signal signal;
      start.arrive_and_wait();
      const auto began = std::chrono::steady_clock::now();
      for (int64_t i = 0; i < calls; ++i) hsa_signal_store_relaxed(signal.handle, i);
      const std::chrono::duration<double, std::nano> spent =
          std::chrono::steady_clock::now() - began;
      nanoseconds = spent.count() / calls;
    });
  }
  threads.clear();
  std::printf("%f\n", std::reduce(each.begin(), each.end()) / thread_count);
}

const Scenario kStores("stores", [] {
  repeat([signal = Signal()](int64_t i) { hsa_signal_store_relaxed(signal.handle, i); });
});
const Scenario kOneThread("one-thread", [] { store_on_threads(1); });
const Scenario kTwoThreads("two-threads", [] { store_on_threads(2); });

const Scenario kPolls("polls", [] {
  repeat([signal = Signal()](int64_t) { hsa_signal_load_relaxed(signal.handle); });
});

const Scenario kShortThreads("short-threads", [] {
  repeat([signal = Signal()](int64_t i) {
    const std::jthread thread([&] { hsa_signal_store_relaxed(signal.handle, i); });
  });
});

// These two print the processor time of all threads, for the whole count.
template <class Job>
void print_time_of(const Job& job) {
  const std::clock_t start = std::clock();
  job();
  std::printf("%ld\n", std::clock() - start);
}

// Each dispatch has a signal, and all are behind a barrier that opens last.
const Scenario kInFlight("in-flight", [] {
  Device device(1 << 15);
  hsa_kernel_dispatch_packet_t packet = device.packet_for("add_one.kd", device.on_device(), 0, 64);
  const hsa_barrier_and_packet_t gate{.header = HSA_PACKET_TYPE_BARRIER_AND,
                                      .dep_signal = {make_signal(1)}};
  std::vector<hsa_signal_t> signals(count());
  for (hsa_signal_t& signal : signals)
    OK(hsa_amd_signal_create(1, 0, nullptr, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &signal));
  print_time_of([&] {
    submit(device.queue(), &gate);
    for (const hsa_signal_t signal : signals) {
      packet.completion_signal = signal;
      submit(device.queue(), &packet);
    }
    hsa_signal_store_screlease(gate.dep_signal[0], 0);
    for (const hsa_signal_t signal : signals) wait_for_zero(signal);
  });
});

const Scenario kHandlers("handlers", [] {
  static std::atomic<int64_t> fired = 0;
  std::vector<hsa_signal_t> signals(count());
  for (hsa_signal_t& signal : signals) signal = make_signal(1);
  print_time_of([&] {
    const auto count_one = [](hsa_signal_value_t, void*) { return ++fired == 0; };
    for (const hsa_signal_t signal : signals)
      OK(hsa_amd_signal_async_handler(signal, HSA_SIGNAL_CONDITION_EQ, 0, count_one, nullptr));
    for (size_t i = signals.size(); i-- > 0;) hsa_signal_store_screlease(signals[i], 0);
    while (fired < std::ssize(signals)) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  });
});

const Scenario kAgentQueries("agent-queries", [] {
  repeat([gpu = agents_of(HSA_DEVICE_TYPE_GPU).at(0)](int64_t i) {
    constexpr hsa_agent_info_t kAsked[] = {HSA_AGENT_INFO_NAME, HSA_AGENT_INFO_DEVICE,
                                           HSA_AGENT_INFO_WAVEFRONT_SIZE,
                                           HSA_AGENT_INFO_QUEUE_MAX_SIZE};
    char value[64];
    OK(hsa_agent_get_info(gpu, kAsked[i % std::size(kAsked)], value));
  });
});

const Scenario kPoolQueries("pool-queries", [] {
  repeat([pool = first_pool(agents_of(HSA_DEVICE_TYPE_GPU).at(0))](int64_t i) {
    size_t value = 0;
    OK(hsa_amd_memory_pool_get_info(
        pool, i % 2 ? HSA_AMD_MEMORY_POOL_INFO_SIZE : HSA_AMD_MEMORY_POOL_INFO_SEGMENT, &value));
  });
});

hsa_executable_t load_many_kernels(hsa_agent_t gpu) {
  hsa_code_object_reader_t reader{};
  hsa_executable_t executable{};
  OK(hsa_code_object_reader_create_from_file(open(MANY_KERNELS, O_RDONLY), &reader));
  OK(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr,
                               &executable));
  OK(hsa_executable_load_agent_code_object(executable, gpu, reader, nullptr, nullptr));
  OK(hsa_executable_freeze(executable, nullptr));
  return executable;
}

// Three queries for each symbol.
std::vector<std::string> walk_symbols(hsa_executable_t executable) {
  const auto visit = [](hsa_executable_t, hsa_executable_symbol_t symbol, void* names) {
    hsa_symbol_kind_t kind{};
    uint32_t length = 0;
    OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_TYPE, &kind));
    OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH, &length));
    std::string& name = static_cast<std::vector<std::string>*>(names)->emplace_back(length, ' ');
    return hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME, name.data());
  };
  std::vector<std::string> names;
  OK(hsa_executable_iterate_symbols(executable, visit, &names));
  return names;
}

const Scenario kSymbolQueries("symbol-queries", [] {
  const hsa_agent_t gpu = agents_of(HSA_DEVICE_TYPE_GPU).at(0);
  const hsa_executable_t executable = load_many_kernels(gpu);
  hsa_executable_symbol_t symbol{};
  OK(hsa_executable_get_symbol_by_name(executable, walk_symbols(executable).at(0).c_str(), &gpu,
                                       &symbol));
  repeat([&](int64_t i) {
    constexpr hsa_executable_symbol_info_t kAsked[] = {HSA_EXECUTABLE_SYMBOL_INFO_TYPE,
                                                       HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH,
                                                       HSA_EXECUTABLE_SYMBOL_INFO_NAME};
    char value[128];
    OK(hsa_executable_symbol_get_info(symbol, kAsked[i % std::size(kAsked)], value));
  });
});

// The calls of PyTorch's start-up, in the numbers that a published trace of it shows: 96% are
// queries of symbols. The count is that of walks over the symbols, which the trace has 210 of.
const Scenario kFrameworkMix("framework-mix", [] {
  const hsa_agent_t gpu = agents_of(HSA_DEVICE_TYPE_GPU).at(0);
  const hsa_amd_memory_pool_t pool = first_pool(gpu);
  const hsa_executable_t executable = load_many_kernels(gpu);
  char value[128];
  for (int i = 0; i < 549; ++i) OK(hsa_agent_get_info(gpu, hsa_agent_info_t(i % 16), value));
  for (int i = 0; i < 128; ++i) {
    OK(hsa_amd_agent_memory_pool_get_info(gpu, pool, HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS, value));
  }
  for (int i = 0; i < 92; ++i) {
    OK(hsa_amd_memory_pool_get_info(pool, hsa_amd_memory_pool_info_t(i % 3), value));
  }
  for (int i = 0; i < 46; ++i) hsa_signal_load_relaxed(Signal().handle);
  for (size_t i = 1; i <= 19; ++i) {
    void* memory = nullptr;
    hsa_amd_pointer_info_t info{.size = sizeof info};
    OK(hsa_amd_memory_pool_allocate(pool, i * 4096, 0, &memory));
    OK(hsa_amd_agents_allow_access(1, &gpu, nullptr, memory));
    OK(hsa_amd_pointer_info(memory, &info, nullptr, nullptr, nullptr));
  }
  OK(hsa_queue_destroy(make_queue(gpu)));
  repeat([&](int64_t walk) {
    const std::vector<std::string> names = walk_symbols(executable);
    hsa_executable_symbol_t symbol{};
    OK(hsa_executable_get_symbol_by_name(executable, names[walk % names.size()].c_str(), &gpu,
                                         &symbol));
  });
});

}  // namespace
}  // namespace scenario
