// `launch STEP...`: a program whose work is given on its command line, so that a test can record
// one version of it and replay another.
//
// - `load=FILE` loads a code object.
// - `run=KERNEL:A:B...` dispatches the kernel whose symbol contains that, and waits; `start=` does
//   not wait. Each argument is hexadecimal bytes, or a place.
// - The places are `host`, `device`, `locked`, `heap`, `image`, `other-image`, and `&VARIABLE`.
// - `PLACE=N` stores a number there with no call; with `read` for N, one from the standard input.
// - `upload=N` copies a number to `device`.
// - `lock=BYTES` locks `locked` again, and kernels get the new address; with `extra-lock=BYTES`
// they
//   keep the old one. `unlock` undoes one of the locks.
// - `unmap` takes the memory of `locked` away while it is still locked.
// - `print=PLACE` prints the first two numbers there.
// - `plain` rings by plain stores from now on, and `call` by calls again.
// - `thread` does the rest on a new thread. `idle` starts and joins one that does nothing, and so
//   does `worker`, but in the very code that `thread` starts.
// - `_exit`, `quick_exit` and `exec` end so. `daemon` and `fork` do the rest in such a child.
#include <fcntl.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_ext_image.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <deque>
#include <iostream>
#include <map>
#include <sstream>
#include <thread>

#include "fixtures/programs/hsa/scenario.h"

namespace {

using scenario::agents_of;
using Steps = std::deque<std::string>;

constexpr size_t kBytes = 4096;
constexpr uint32_t kStackBytes = 1024;

class Device {
 public:
  void load(const std::string& path) {
    hsa_code_object_reader_t reader{};
    OK(hsa_code_object_reader_create_from_file(open(path.c_str(), O_RDONLY), &reader));
    OK(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, "",
                                 &code_));
    OK(hsa_executable_load_agent_code_object(code_, gpu_, reader, nullptr, nullptr));
    OK(hsa_executable_freeze(code_, nullptr));
  }

  int* place(const std::string& name) {
    if (name.starts_with('&')) {
      return reinterpret_cast<int*>(
          symbol(name.substr(1), HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS));
    }
    int*& known = places_[name];
    if (!known) known = make_place(name);
    return known;
  }

  void start(const std::string& call) {
    std::istringstream words(call);
    std::string word;
    std::getline(words, word, ':');
    hsa_kernel_dispatch_packet_t packet{HSA_PACKET_TYPE_KERNEL_DISPATCH, 1, 64, 1, 1, 0, 64, 1, 1};
    packet.kernel_object = symbol(word, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT);
    packet.private_segment_size =
        symbol(word, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE) + kStackBytes;
    char* next = arguments_ + launches_++ % 8 * 512;
    packet.kernarg_address = next;
    while (std::getline(words, word, ':')) {
      const bool is_bytes = word.find_first_not_of("0123456789abcdef") == std::string::npos;
      for (size_t at = 0; is_bytes && at < word.size(); at += 2) {
        *next++ = static_cast<char>(std::stoi(word.substr(at, 2), nullptr, 16));
      }
      if (is_bytes) continue;
      const void* pointer = place(word);
      if (word == "locked") pointer = locked_;
      next = static_cast<char*>(mempcpy(next, &pointer, sizeof pointer));
    }
    packet.completion_signal = done_;
    hsa_signal_add_relaxed(done_, 1);
    rings_plainly ? submit_plainly(packet) : scenario::submit(queue_, &packet);
  }

  void wait() const { scenario::wait_for_zero(done_); }

  void lock(size_t bytes, bool is_for_kernels) {
    void* const host = place("locked");
    void* unused = nullptr;
    OK(hsa_amd_memory_lock(host, bytes, &gpu_, 1, is_for_kernels ? &locked_ : &unused));
  }

  bool rings_plainly = false;

 private:
  uint64_t symbol(const std::string& part, hsa_executable_symbol_info_t attribute) const {
    struct Search {
      std::string part;
      hsa_executable_symbol_t found;
    } search{part};
    hsa_executable_iterate_symbols(
        code_,
        [](hsa_executable_t, hsa_executable_symbol_t symbol, void* data) {
          auto& [wanted, found] = *static_cast<Search*>(data);
          char name[256]{};
          OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME, name));
          if (std::strstr(name, wanted.c_str())) found = symbol;
          return HSA_STATUS_SUCCESS;
        },
        &search);
    uint64_t value = 0;
    OK(hsa_executable_symbol_get_info(search.found, attribute, &value));
    return value;
  }

  void* allocate(hsa_agent_t owner, size_t bytes = kBytes) const {
    void* memory = nullptr;
    OK(hsa_amd_memory_pool_allocate(scenario::first_pool(owner), bytes, 0, &memory));
    OK(hsa_amd_agents_allow_access(1, &gpu_, nullptr, memory));
    return memory;
  }

  int* make_place(const std::string& name) {
    if (name == "host" || name == "device") {
      return static_cast<int*>(allocate(name == "host" ? cpu_ : gpu_));
    }
    if (name.ends_with("image")) {
      const hsa_ext_image_descriptor_t shape{
          HSA_EXT_IMAGE_GEOMETRY_2D,
          name == "image" ? 8U : 16U,
          8,
          0,
          0,
          {HSA_EXT_IMAGE_CHANNEL_TYPE_FLOAT, HSA_EXT_IMAGE_CHANNEL_ORDER_RGBA}};
      hsa_ext_image_t image{};
      OK(hsa_ext_image_create(gpu_, &shape, allocate(gpu_, 4 << 20), HSA_ACCESS_PERMISSION_RW,
                              &image));
      return reinterpret_cast<int*>(image.handle);
    }
    void* memory = std::memset(std::aligned_alloc(kBytes, 2 * kBytes), 0, 2 * kBytes);
    ordinary_.push_back(memory);
    if (name == "locked") OK(hsa_amd_memory_lock(memory, kBytes, &gpu_, 1, &locked_));
    return static_cast<int*>(memory);
  }

  void submit_plainly(const hsa_kernel_dispatch_packet_t& packet) const {
    const uint64_t index = hsa_queue_add_write_index_relaxed(queue_, 1);
    auto* slot =
        static_cast<hsa_kernel_dispatch_packet_t*>(queue_->base_address) + index % queue_->size;
    std::memcpy(&slot->setup, &packet.setup, sizeof packet - sizeof packet.header);
    __atomic_store_n(&slot->header, packet.header, __ATOMIC_RELEASE);
    const auto* doorbell = reinterpret_cast<amd_signal_t*>(queue_->doorbell_signal.handle);
    __atomic_store_n(doorbell->hardware_doorbell_ptr, index, __ATOMIC_RELEASE);
  }

  hsa_agent_t cpu_ = agents_of(HSA_DEVICE_TYPE_CPU).at(0);
  hsa_agent_t gpu_ = agents_of(HSA_DEVICE_TYPE_GPU).at(0);
  hsa_queue_t* queue_ = scenario::make_queue(gpu_);
  hsa_signal_t done_ = scenario::make_signal(0);
  char* arguments_ = static_cast<char*>(allocate(cpu_));
  hsa_executable_t code_{};
  size_t launches_ = 0;
  std::map<std::string, int*> places_;
  std::vector<void*> ordinary_;
  void* locked_ = nullptr;
};

Device& device() {
  [[maybe_unused]] static const bool kIsOpen = (OK(hsa_init()), true);
  static auto* const one = new Device;
  return *one;
}

void follow(Steps steps);

void on_a_thread(const Steps& steps) { std::thread(follow, steps).join(); }

void take_step(const std::string& step, const std::string& value) {
  if (step == "load") return device().load(value);
  if (step == "start" || step == "run") device().start(value);
  if (step == "run") return device().wait();
  if (step == "start") return;
  if (step == "print") {
    const int* numbers = device().place(value);
    return void(std::printf("%d %d\n", numbers[0], numbers[1]));
  }
  int number = 0;
  value == "read" ? void(std::cin >> number) : void(number = std::stoi(value));
  if (step.ends_with("lock")) return device().lock(number, step == "lock");
  if (step != "upload") return void(*device().place(step) = number);
  OK(hsa_memory_copy(device().place("device"), &number, sizeof number));
}

void follow(Steps steps) {
  for (; !steps.empty(); steps.pop_front()) {
    const std::string step = steps.front();
    const size_t equals = step.find('=');
    if (equals != std::string::npos) take_step(step.substr(0, equals), step.substr(equals + 1));
    if (step == "plain" || step == "call") device().rings_plainly = step == "plain";
    if (step == "unlock") OK(hsa_amd_memory_unlock(device().place("locked")));
    if (step == "unmap") mprotect(device().place("locked"), kBytes, PROT_NONE);
    if (step == "idle") std::thread([] {}).join();
    if (step == "worker") on_a_thread({});
    if (step == "thread") return on_a_thread({steps.begin() + 1, steps.end()});
    if (step == "_exit") _exit(0);
    if (step == "quick_exit") std::quick_exit(0);
    if (step == "exec") execlp("true", "true", nullptr);
    if (step == "daemon" && daemon(1, 1) == 0) closefrom(3);
    if (step == "fork" && fork() != 0) return void(wait(nullptr));
  }
}

}  // namespace

int main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  follow({argv + 1, argv + argc});
}
