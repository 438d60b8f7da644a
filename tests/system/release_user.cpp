// Opens the runtime, and with an argument calls a function of ROCm 6.3 that it looks up by name.
#include <dlfcn.h>
#include <hsa/hsa.h>

int main(int argc, char** /*argv*/) {
  if (hsa_init() != HSA_STATUS_SUCCESS) return 1;
  if (argc == 1) return hsa_shut_down();
  using Enable = hsa_status_t(uint8_t * flags, void* file);
  uint8_t flags[8] = {};
  return reinterpret_cast<Enable*>(dlsym(RTLD_DEFAULT, "hsa_amd_enable_logging"))(flags, nullptr);
}
