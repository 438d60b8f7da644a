// What the tests share: an open runtime with a CPU and two GPUs, and short ways to use it.
#pragma once

#include <cstring>
#include <functional>
#include <vector>

#include "tests/conformance/answers.h"

namespace hsarr::conformance {

// What the copies of tool.cpp do. A tool's name is its file's, without the folder.
struct ToolHooks {
  std::function<bool(const std::string& name, HsaApiTable* table, uint64_t version,
                     const std::vector<std::string>& failed)>
      on_load;
  std::function<void(const std::string& name)> on_unload;
};
extern ToolHooks tool_hooks;

// Memory that can be read but is no object: what a handle with a bad magic number points at.
void* not_an_object();
template <class Handle>
Handle bad_magic() {
  return {reinterpret_cast<uint64_t>(not_an_object())};
}

// A number that no enumeration of HSA's has.
template <class Enum>
Enum unknown() {
  volatile int number = 0x7777;
  return static_cast<Enum>(number);
}

// Everything that an iterate function hands to its callback.
template <class Item, class Iterate, class... Owner>
std::vector<Item> collect(Iterate iterate, Owner... owner) {
  std::vector<Item> items;
  const auto add = [](Item item, void* list) {
    static_cast<std::vector<Item>*>(list)->push_back(item);
    return HSA_STATUS_SUCCESS;
  };
  EXPECT_OK(iterate(owner..., add, &items));
  return items;
}

// The value of an attribute that must be there: `get<uint32_t>(hsa_agent_get_info, gpu, NODE)`.
template <class Value, class Object, class Attribute, class Number>
Value get(hsa_status_t (*get_info)(Object, Attribute, void*), Object object, Number attribute) {
  Value value{};
  EXPECT_OK(get_info(object, static_cast<Attribute>(attribute), &value));
  return value;
}

// A call to a get_info function: its status and exactly the bytes that it wrote, or only how many.
using Query = std::function<hsa_status_t(void* value)>;
std::string bytes_from(const Query& query);
std::string size_from(const Query& query);

uint64_t now();
uint64_t ticks_in(uint64_t milliseconds);

// The first waits as long as a loaded machine could need. The second gives what must not happen a
// moment in which to happen.
bool reaches(hsa_signal_t signal, hsa_signal_value_t value = 0);
bool stays(hsa_signal_t signal, hsa_signal_value_t value = 1);
bool eventually(const std::function<bool()>& condition);

// Runs `action` in a new process. Returns "returned", "aborted", "crashed" or "exit N".
std::string fate_of(const std::function<void()>& action);
// For an action at which ROCr aborts. Both back ends must end the process.
void expect_fatal(const std::function<void()>& action);

hsa_barrier_and_packet_t barrier(hsa_signal_t completion, hsa_signal_t dependency = {});

// Packets are 64 bytes. Submitting takes a slot, waits for room, publishes and rings.
void publish(hsa_queue_t* queue, uint64_t index, const void* packet);
void submit(hsa_queue_t* queue, const void* packet);
void submit_barrier(hsa_queue_t* queue, hsa_signal_t completion, hsa_signal_t dependency = {});

// Opens the runtime for one test, and afterwards destroys what was made through it.
class Runtime : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  hsa_signal_t make_signal(hsa_signal_value_t value = 1, uint64_t attributes = 0);
  hsa_queue_t* make_queue(uint32_t size = 64);
  // Memory that the CPU and both GPUs may use.
  template <class T = char>
  T* allocate(hsa_amd_memory_pool_t pool, size_t count) {
    return static_cast<T*>(allocate_bytes(pool, count * sizeof(T)));
  }
  void* allocate_bytes(hsa_amd_memory_pool_t pool, size_t size);

  // A frozen executable that holds the test kernels, for `gpu`.
  hsa_executable_t load_kernels();
  hsa_code_object_reader_t make_reader(const char* path);
  hsa_executable_t make_executable();
  hsa_kernel_dispatch_packet_t dispatch_of_nothing(hsa_signal_t completion);

  std::string name_of(hsa_agent_t agent) const;
  void afterwards(std::function<void()> action) { cleanups_.push_back(std::move(action)); }

  HsaApiTable* table = nullptr;
  hsa_agent_t cpu{}, gpu{}, other_gpu{};
  hsa_amd_memory_pool_t host_pool{}, gpu_pool{}, other_gpu_pool{};  // each agent's first

 private:
  std::vector<std::function<void()>> cleanups_;
};

}  // namespace hsarr::conformance
