// mortal SCENARIO [ARGUMENT...]: programs that make life hard for a recorder. Each stores known
// values in a signal, so a test can tell exactly which calls a log holds.
#include <fcntl.h>
#include <hsa/hsa.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>

void store_at_unload(hsa_signal_t signal, hsa_signal_value_t value);

namespace {

hsa_signal_t counter{};
char** arguments = nullptr;

void store(hsa_signal_value_t value) { hsa_signal_store_relaxed(counter, value); }
long number(size_t argument) { return std::strtol(arguments[argument], nullptr, 10); }

void store_from(hsa_signal_value_t first, long count) {
  for (long i = 0; i < count; ++i) store(first + i);
}

void die(int /*signal*/) {
  const std::string_view how = arguments[0];
  if (how == "kill") raise(SIGKILL);
  if (how == "abort") std::abort();
  if (how == "_exit") _exit(3);
  if (how == "launcher") kill(getppid(), SIGKILL);
  if (how == "segfault")
    *static_cast<volatile char*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) =
        0;
}

// HOW MICROSECONDS FILE: two threads count, up and down, inside a callback of the main thread's,
// and the file always has the number of stores that each has finished.
void die_while_counting() {
  const int file = open(arguments[2], O_RDWR | O_CREAT | O_TRUNC, 0600);
  if (ftruncate(file, 2 * sizeof(long)) != 0) std::exit(1);
  static auto* finished = static_cast<std::atomic<long>*>(
      mmap(nullptr, 2 * sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  const auto count_until_dead = [](hsa_agent_t, void*) -> hsa_status_t {
    std::signal(SIGALRM, die);
    const itimerval once{.it_value = {0, number(1)}};
    setitimer(ITIMER_REAL, &once, nullptr);
    std::thread([] {
      for (;; ++finished[1]) store(-1 - finished[1]);
    }).detach();
    for (;; ++finished[0]) store(1 + finished[0]);
  };
  hsa_iterate_agents(count_until_dead, reinterpret_cast<void*>(0x4242));
}

// Prints each child's status.
void fork_children() {
  const auto in_child = [](pid_t (*split)(), void (*fate)()) {
    store_from(1, 3);
    const pid_t child = split();
    if (child == 0) fate();
    int status = 0;
    waitpid(child, &status, 0);
    std::printf("%d\n", WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    std::fflush(stdout);
  };
  in_child(fork, [] { std::exit(0); });
  in_child(_Fork, [] { std::exit(0); });
  in_child(fork, [] { raise(SIGSEGV); });
  // As a data loader's worker does when it is told to stop.
  in_child(fork, [] {
    std::signal(SIGTERM, [](int) { std::exit(4); });  // NOLINT(bugprone-signal-handler)
    raise(SIGTERM);
  });
  in_child(fork, [] {
    // ROCr gives a child no use of its parent's signals.
    uint16_t major = 0;
    for (int i = 0; i < 5000; ++i) hsa_system_get_info(HSA_SYSTEM_INFO_VERSION_MAJOR, &major);
    std::exit(0);
  });
  store(4);
}

void call_at_every_end() {
  struct AtThreadExit {
    ~AtThreadExit() { store(1); }
  };
  static pthread_key_t key;
  // It is made after the recorder's own, and asks for a second round.
  pthread_key_create(&key, [](void* round) {
    store(2);
    if (round == &key) pthread_setspecific(key, &counter);
  });
  std::thread([] {
    thread_local const AtThreadExit at_exit;
    pthread_setspecific(key, &key);
    store(0);
  }).join();
  std::atexit([] { store(3); });
  store_at_unload(counter, 4);
}

// COUNT
void poll_and_die() {
  for (long i = 0; i < number(0); ++i) hsa_signal_load_relaxed(counter);
  raise(SIGKILL);
}

// FILE: it gets every low descriptor, and should stay empty.
void close_descriptors() {
  store_from(1, 100);
  closefrom(0);
  while (open(arguments[0], O_WRONLY | O_CREAT | O_APPEND, 0600) < 64) {
  }
  store_from(101, 100'000);
  _exit(0);
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  if (hsa_init() != HSA_STATUS_SUCCESS ||
      hsa_signal_create(0, 0, nullptr, &counter) != HSA_STATUS_SUCCESS) {
    return 1;
  }
  const std::string_view scenario = argv[1];
  arguments = argv + 2;
  if (scenario == "count") store_from(number(0), number(1));
  if (scenario == "die") die_while_counting();
  if (scenario == "crash-in-call") hsa_signal_store_relaxed({0x1000}, 4242);
  if (scenario == "fork") fork_children();
  if (scenario == "ends") call_at_every_end();
  if (scenario == "poll") poll_and_die();
  if (scenario == "close") close_descriptors();
  std::puts("done");
}
