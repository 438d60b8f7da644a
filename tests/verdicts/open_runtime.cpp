// `open_runtime PATH`: opens the runtime by that path, as Python's ctypes does, and counts its
// agents.
#include <dlfcn.h>
#include <hsa/hsa.h>

#include <cstdio>

int main(int /*argc*/, char** argv) {
  void* const runtime = dlopen(argv[1], RTLD_NOW);
  if (!runtime) return 2;
  const auto init = reinterpret_cast<decltype(&hsa_init)>(dlsym(runtime, "hsa_init"));
  const auto iterate =
      reinterpret_cast<decltype(&hsa_iterate_agents)>(dlsym(runtime, "hsa_iterate_agents"));
  const auto count = [](hsa_agent_t, void* total) {
    ++*static_cast<int*>(total);
    return HSA_STATUS_SUCCESS;
  };
  int agents = 0;
  if (init() != HSA_STATUS_SUCCESS || iterate(count, &agents) != HSA_STATUS_SUCCESS) return 3;
  std::printf("%d agents\n", agents);
}
