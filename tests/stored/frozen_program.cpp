// The program that the logs fixtures/logs/format*-frozen-* were recorded from:
//   frozen_program CODE_OBJECT work|race [BASE]
//
// Those logs are never recorded again, so the HSA and C library calls of this file must not change.
// It shares no code with the other test programs, and keeps clear of the C++ library's threads and
// containers, so that every compiler makes the same calls from it.
#include <fcntl.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#define OK(call) require((call), #call)

namespace {

constexpr uint32_t kCount = 256;
constexpr size_t kBytes = kCount * sizeof(int);
constexpr int kThreads = 3;
constexpr int kJobs = 24;

hsa_agent_t cpu;
hsa_agent_t gpu;
hsa_executable_t executable;
int first_base = 7;

void require(hsa_status_t status, const char* call) {
  if (status == HSA_STATUS_SUCCESS) return;
  std::printf("%s failed with %#x\n", call, status);
  std::exit(1);
}

int* allocate(hsa_agent_t owner, size_t bytes) {
  hsa_amd_memory_pool_t first{};
  const auto take = [](hsa_amd_memory_pool_t pool, void* out) {
    *static_cast<hsa_amd_memory_pool_t*>(out) = pool;
    return HSA_STATUS_INFO_BREAK;
  };
  hsa_amd_agent_iterate_memory_pools(owner, take, &first);
  void* memory = nullptr;
  OK(hsa_amd_memory_pool_allocate(first, bytes, 0, &memory));
  OK(hsa_amd_agents_allow_access(1, &gpu, nullptr, memory));
  return static_cast<int*>(memory);
}

long sum_of(const int* data) {
  long sum = 0;
  for (uint32_t i = 0; i < kCount; ++i) sum += data[i];
  return sum;
}

uint64_t word_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

struct Stream {
  void open() {
    OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0, &queue));
    OK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
    OK(hsa_signal_create(0, 0, nullptr, &done));
    arguments = allocate(cpu, 4096);
  }

  void close() const {
    OK(hsa_queue_destroy(queue));
    OK(hsa_signal_destroy(done));
    OK(hsa_amd_memory_pool_free(arguments));
  }

  void launch(const char* kernel, const void* first, uint64_t second = 0) const {
    hsa_executable_symbol_t symbol{};
    hsa_kernel_dispatch_packet_t packet{};
    OK(hsa_executable_get_symbol_by_name(executable, kernel, &gpu, &symbol));
    OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT,
                                      &packet.kernel_object));
    const uint64_t words[] = {word_of(first), second};
    std::memcpy(arguments, words, sizeof words);
    packet.header = HSA_PACKET_TYPE_INVALID;
    packet.setup = packet.workgroup_size_y = packet.workgroup_size_z = 1;
    packet.workgroup_size_x = 64;
    packet.grid_size_x = kCount;
    packet.grid_size_y = packet.grid_size_z = 1;
    packet.kernarg_address = arguments;
    packet.completion_signal = done;
    hsa_signal_store_relaxed(done, 1);
    const uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
    auto* slot = static_cast<hsa_kernel_dispatch_packet_t*>(queue->base_address) + index % 64;
    std::memcpy(&slot->setup, &packet.setup, sizeof packet - sizeof packet.header);
    __atomic_store_n(&slot->header, HSA_PACKET_TYPE_KERNEL_DISPATCH, __ATOMIC_RELEASE);
    hsa_signal_store_screlease(queue->doorbell_signal, static_cast<hsa_signal_value_t>(index));
  }

  void wait() const {
    while (hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX,
                                     HSA_WAIT_STATE_BLOCKED) != 0) {
    }
  }

  void run(const char* kernel, const void* first, uint64_t second = 0) const {
    launch(kernel, first, second);
    wait();
  }

  void copy(void* to, hsa_agent_t to_agent, const void* from, hsa_agent_t from_agent) const {
    hsa_signal_store_relaxed(done, 1);
    OK(hsa_amd_memory_async_copy(to, to_agent, from, from_agent, kBytes, 0, nullptr, done));
    wait();
  }

  hsa_queue_t* queue;
  hsa_signal_t done;
  int* arguments;
};

struct Worker {
  int number;
  Stream stream;
  int* host;
  int* device;
  long result;
  pthread_t thread;
};
Worker workers[kThreads];

void run_workers(void* (*routine)(void*)) {
  for (int i = 0; i < kThreads; ++i) {
    workers[i].number = i;
    workers[i].stream.open();
    workers[i].host = allocate(cpu, kBytes);
    workers[i].device = allocate(gpu, kBytes);
  }
  for (Worker& worker : workers) pthread_create(&worker.thread, nullptr, routine, &worker);
  for (const Worker& worker : workers) pthread_join(worker.thread, nullptr);
  for (const Worker& worker : workers) {
    std::printf("thread %d: %ld\n", worker.number, worker.result);
    worker.stream.close();
  }
}

// ---- work: the same output in every run ----

void* work_alone(void* data) {
  Worker& worker = *static_cast<Worker*>(data);
  worker.stream.run("write_ramp.kd", worker.device, 1000UL * worker.number);
  for (int i = 0; i <= worker.number; ++i) worker.stream.run("add_one.kd", worker.device);
  worker.stream.copy(worker.host, cpu, worker.device, gpu);
  worker.result = sum_of(worker.host);
  return nullptr;
}

void work() {
  Stream stream{};
  stream.open();
  int* host = allocate(cpu, kBytes);
  int* device = allocate(gpu, kBytes);
  auto** table = reinterpret_cast<int**>(allocate(cpu, 4096));

  stream.run("write_ramp.kd", host, first_base);
  std::printf("host memory: %ld\n", sum_of(host));

  stream.copy(device, gpu, host, cpu);
  stream.run("add_one.kd", device);
  std::printf("device memory, read in place: %d\n", device[10]);
  stream.run("add_one.kd", device);
  stream.copy(host, cpu, device, gpu);
  std::printf("copied back: %ld\n", sum_of(host));

  int plain[kCount] = {};
  OK(hsa_amd_memory_fill(device, 3, kCount));
  stream.run("add_one.kd", device);
  OK(hsa_memory_copy(plain, device, kBytes));
  std::printf("filled, and copied to the stack: %ld\n", sum_of(plain));

  stream.run("store_pointer.kd", table, word_of(host));
  std::printf("stored pointer: %s\n", table[0] == host ? "right" : "wrong");
  stream.run("write_indirect.kd", table, 500);
  std::printf("written through it: %ld\n", sum_of(host));

  run_workers(work_alone);
  stream.close();
}

// ---- race: output that only an exact replay repeats ----

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t all_arrived = PTHREAD_COND_INITIALIZER;
sem_t handled;
int arrived = 0;
int next_job = 0;
char takers[kJobs + 1];

void* share_jobs(void* data) {
  Worker& worker = *static_cast<Worker*>(data);
  pthread_mutex_lock(&mutex);
  if (++arrived == kThreads) pthread_cond_broadcast(&all_arrived);
  while (arrived < kThreads) pthread_cond_wait(&all_arrived, &mutex);
  pthread_mutex_unlock(&mutex);
  while (true) {
    pthread_mutex_lock(&mutex);
    const int job = next_job++;
    if (job % 5 == 0) usleep(200);  // so that others wait for the mutex
    pthread_mutex_unlock(&mutex);
    if (job >= kJobs) return nullptr;
    takers[job] = static_cast<char>('a' + worker.number);
    worker.stream.launch("write_ramp.kd", worker.host, job + first_base);
    while (hsa_signal_load_scacquire(worker.stream.done) != 0) worker.result += 1'000'000;
    worker.result += worker.host[1];
  }
}

void race() {
  run_workers(share_jobs);
  std::printf("jobs went to: %s\n", takers);

  Stream stream{};
  stream.open();
  int* host = allocate(cpu, kBytes);
  sem_init(&handled, 0, 0);
  stream.launch("write_ramp.kd", host, 40);
  const auto handler = [](hsa_signal_value_t /*value*/, void* memory) {
    std::printf("the handler sees: %ld\n", sum_of(static_cast<int*>(memory)));
    sem_post(&handled);
    return false;
  };
  OK(hsa_amd_signal_async_handler(stream.done, HSA_SIGNAL_CONDITION_EQ, 0, handler, host));
  sem_wait(&handled);

  hsa_amd_profiling_dispatch_time_t time{};
  uint64_t ticks = 0;
  timespec now{};
  OK(hsa_amd_profiling_get_dispatch_time(gpu, stream.done, &time));
  OK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &ticks));
  clock_gettime(CLOCK_MONOTONIC, &now);
  std::printf("times: %lu %lu %lu %ld\n", time.start, time.end, ticks, now.tv_nsec);
  stream.close();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  if (argc > 3) first_base = static_cast<int>(std::strtol(argv[3], nullptr, 10));
  OK(hsa_init());
  const auto sort = [](hsa_agent_t agent, void* /*data*/) {
    hsa_device_type_t type{};
    OK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    (type == HSA_DEVICE_TYPE_GPU ? gpu : cpu) = agent;
    return HSA_STATUS_SUCCESS;
  };
  OK(hsa_iterate_agents(sort, nullptr));
  char name[64] = {};
  OK(hsa_agent_get_info(gpu, HSA_AGENT_INFO_NAME, name));
  std::printf("on %s\n", name);

  hsa_code_object_reader_t reader{};
  OK(hsa_code_object_reader_create_from_file(open(argv[1], O_RDONLY), &reader));
  OK(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, "",
                               &executable));
  OK(hsa_executable_load_agent_code_object(executable, gpu, reader, nullptr, nullptr));
  OK(hsa_executable_freeze(executable, nullptr));

  std::strcmp(argv[2], "race") == 0 ? race() : work();
  OK(hsa_shut_down());
}
