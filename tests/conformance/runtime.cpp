#include "tests/conformance/runtime.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <thread>

#include "tests/support/process.h"

namespace hsarr::conformance {
namespace {

constexpr uint64_t kPatienceMs = 30'000;
constexpr uint64_t kMomentMs = 10;

std::string file_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

// Asks twice over different fillings, to tell written bytes from untouched ones.
std::pair<hsa_status_t, std::string> ask(const Query& query) {
  std::string first(1024, '\xa5');
  std::string second(1024, '\x5a');
  const hsa_status_t status = query(first.data());
  query(second.data());
  while (!first.empty() && first.back() == '\xa5' && second[first.size() - 1] == '\x5a')
    first.pop_back();
  return {status, first};
}

}  // namespace

ToolHooks tool_hooks;

#pragma GCC visibility push(default)
extern "C" bool conformance_tool_loaded(const char* path, HsaApiTable* table, uint64_t version,
                                        uint64_t failed_count, const char* const* failed_names) {
  std::vector<std::string> failed;
  for (uint64_t i = 0; i < failed_count; ++i) failed.push_back(file_name(failed_names[i]));
  return tool_hooks.on_load(file_name(path), table, version, failed);
}

extern "C" void conformance_tool_unloaded(const char* path) {
  if (tool_hooks.on_unload) tool_hooks.on_unload(file_name(path));
}
#pragma GCC visibility pop

void* not_an_object() {
  alignas(4096) static std::array<char, 8192> zeros;
  return &zeros[4096];
}

std::string bytes_from(const Query& query) { return testing::PrintToString(ask(query)); }

std::string size_from(const Query& query) {
  const auto answer = ask(query);
  return testing::PrintToString(std::pair(answer.first, answer.second.size()));
}

uint64_t now() {
  uint64_t ticks = 0;
  EXPECT_OK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &ticks));
  return ticks;
}

uint64_t ticks_in(uint64_t milliseconds) {
  uint64_t hertz = 0;
  EXPECT_OK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &hertz));
  return hertz / 1000 * milliseconds;
}

bool reaches(hsa_signal_t signal, hsa_signal_value_t value) {
  return hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, value, ticks_in(kPatienceMs),
                                   HSA_WAIT_STATE_BLOCKED) == value;
}

bool stays(hsa_signal_t signal, hsa_signal_value_t value) {
  return hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_NE, value, ticks_in(kMomentMs),
                                   HSA_WAIT_STATE_BLOCKED) == value;
}

bool eventually(const std::function<bool()>& condition) {
  for (uint64_t i = 0; i < kPatienceMs; ++i) {
    if (condition()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return false;
}

// NOLINTNEXTLINE(readability-function-size): the nesting is inside EXPECT_EXIT
std::string fate_of(const std::function<void()>& action) {
  constexpr int kReturned = 42;
  int status = 0;
  const auto note = [&](int wait_status) {
    status = wait_status;
    return true;
  };
  const auto run = [&] {
    const rlimit no_core_file{};
    setrlimit(RLIMIT_CORE, &no_core_file);
    signal(SIGSEGV, SIG_DFL);  // or a sanitizer would turn a crash into an exit
    action();
    _exit(kReturned);
  };
  EXPECT_EXIT(run(), note, "");
  if (WIFSIGNALED(status)) return WTERMSIG(status) == SIGABRT ? "aborted" : "crashed";
  return WEXITSTATUS(status) == kReturned ? "returned"
                                          : "exit " + std::to_string(WEXITSTATUS(status));
}

void expect_fatal(const std::function<void()>& action) {
  const std::string fate = fate_of(action);
  EXPECT_EQ(fate, on_simulator() ? "exit 120" : "aborted");
  AGREE_EXCEPT("abort", fate);
}

hsa_barrier_and_packet_t barrier(hsa_signal_t completion, hsa_signal_t dependency) {
  return {.header = HSA_PACKET_TYPE_BARRIER_AND,
          .dep_signal = {dependency},
          .completion_signal = completion};
}

void publish(hsa_queue_t* queue, uint64_t index, const void* packet) {
  auto* slot = static_cast<uint32_t*>(queue->base_address) + index % queue->size * 16;
  uint32_t first_word = 0;
  std::memcpy(&first_word, packet, sizeof first_word);
  std::memcpy(slot + 1, static_cast<const char*>(packet) + 4, 60);
  __atomic_store_n(slot, first_word, __ATOMIC_RELEASE);
}

void submit(hsa_queue_t* queue, const void* packet) {
  const uint64_t index = hsa_queue_add_write_index_scacq_screl(queue, 1);
  ASSERT_TRUE(
      eventually([&] { return index - hsa_queue_load_read_index_scacquire(queue) < queue->size; }));
  publish(queue, index, packet);
  hsa_signal_store_screlease(queue->doorbell_signal, static_cast<hsa_signal_value_t>(index));
}

void submit_barrier(hsa_queue_t* queue, hsa_signal_t completion, hsa_signal_t dependency) {
  const hsa_barrier_and_packet_t packet = barrier(completion, dependency);
  submit(queue, &packet);
}

void Runtime::SetUp() {
  setenv("HSA_TOOLS_LIB",
         on_simulator() ? "./libconformance_tool.so"
                        : "./libconformance_counter.so ./libconformance_tool.so",
         1);
  tool_hooks = {[this](const std::string&, HsaApiTable* live, uint64_t, const auto&) {
    table = live;
    return true;
  }};
  ASSERT_OK(hsa_init());
  afterwards([] { EXPECT_OK(hsa_shut_down()); });
  ASSERT_NE(table, nullptr);
  auto agents = collect<hsa_agent_t>(hsa_iterate_agents);
  cpu = agents.at(0);
  std::erase_if(agents, [](hsa_agent_t agent) {
    return get<hsa_device_type_t>(hsa_agent_get_info, agent, HSA_AGENT_INFO_DEVICE) !=
           HSA_DEVICE_TYPE_GPU;
  });
  ASSERT_FALSE(agents.empty());
  gpu = agents.front();
  other_gpu = agents.back();  // on a real machine with one GPU, the same
  const auto first_pool = [](hsa_agent_t agent) {
    return collect<hsa_amd_memory_pool_t>(hsa_amd_agent_iterate_memory_pools, agent).at(0);
  };
  host_pool = first_pool(cpu);
  gpu_pool = first_pool(gpu);
  other_gpu_pool = first_pool(other_gpu);
}

void Runtime::TearDown() {
  for (; !cleanups_.empty(); cleanups_.pop_back()) cleanups_.back()();
}

hsa_signal_t Runtime::make_signal(hsa_signal_value_t value, uint64_t attributes) {
  hsa_signal_t signal{};
  EXPECT_OK(hsa_amd_signal_create(value, 0, nullptr, attributes, &signal));
  // After the queues, which may still hold packets that name it.
  cleanups_.insert(cleanups_.begin() + 1, [signal] { EXPECT_OK(hsa_signal_destroy(signal)); });
  return signal;
}

hsa_queue_t* Runtime::make_queue(uint32_t size) {
  hsa_queue_t* queue = nullptr;
  EXPECT_OK(hsa_queue_create(gpu, size, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0, &queue));
  afterwards([queue] { EXPECT_OK(hsa_queue_destroy(queue)); });
  return queue;
}

void* Runtime::allocate_bytes(hsa_amd_memory_pool_t pool, size_t size) {
  void* memory = nullptr;
  EXPECT_OK(hsa_amd_memory_pool_allocate(pool, size, 0, &memory));
  std::vector agents{cpu, gpu};
  if (other_gpu.handle != gpu.handle) agents.push_back(other_gpu);
  EXPECT_OK(hsa_amd_agents_allow_access(agents.size(), agents.data(), nullptr, memory));
  afterwards([memory] { EXPECT_OK(hsa_amd_memory_pool_free(memory)); });
  return memory;
}

hsa_code_object_reader_t Runtime::make_reader(const char* path) {
  const auto code = std::make_shared<std::string>(test::read_file(path));
  hsa_code_object_reader_t reader{};
  EXPECT_OK(hsa_code_object_reader_create_from_memory(code->data(), code->size(), &reader));
  cleanups_.insert(cleanups_.begin() + 1,
                   [code, reader] { EXPECT_OK(hsa_code_object_reader_destroy(reader)); });
  return reader;
}

hsa_executable_t Runtime::make_executable() {
  hsa_executable_t executable{};
  EXPECT_OK(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT,
                                      nullptr, &executable));
  afterwards([executable] { EXPECT_OK(hsa_executable_destroy(executable)); });
  return executable;
}

hsa_executable_t Runtime::load_kernels() {
  const hsa_executable_t executable = make_executable();
  EXPECT_OK(hsa_executable_load_agent_code_object(executable, gpu, make_reader(HSARR_TEST_KERNELS),
                                                  nullptr, nullptr));
  EXPECT_OK(hsa_executable_freeze(executable, nullptr));
  return executable;
}

hsa_kernel_dispatch_packet_t Runtime::dispatch_of_nothing(hsa_signal_t completion) {
  hsa_executable_symbol_t symbol{};
  EXPECT_OK(hsa_executable_get_symbol_by_name(load_kernels(), "nothing.kd", &gpu, &symbol));
  hsa_kernel_dispatch_packet_t packet{};
  packet.header = HSA_PACKET_TYPE_KERNEL_DISPATCH;
  packet.setup = packet.workgroup_size_x = packet.workgroup_size_y = packet.workgroup_size_z = 1;
  packet.grid_size_x = packet.grid_size_y = packet.grid_size_z = 1;
  packet.kernel_object = get<uint64_t>(hsa_executable_symbol_get_info, symbol,
                                       HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT);
  packet.completion_signal = completion;
  return packet;
}

std::string Runtime::name_of(hsa_agent_t agent) const {
  if (agent.handle == cpu.handle) return "cpu";
  if (agent.handle == gpu.handle) return "gpu";
  if (agent.handle == other_gpu.handle) return "other_gpu";
  return agent.handle == 0 ? "null" : "unknown";
}

}  // namespace hsarr::conformance
