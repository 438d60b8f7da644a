// Opens, uses and closes the runtime library that its argument names, three times over.
#include <dlfcn.h>

#include <initializer_list>

int main(int argc, char** argv) {
  for (int round = 0; round < 3; ++round) {
    void* library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : nullptr;
    if (!library) return 1;
    for (const char* name : {"hsa_init", "hsa_shut_down"}) {
      if (reinterpret_cast<int (*)()>(dlsym(library, name))() != 0) return 2;
    }
    dlclose(library);
  }
  return 0;
}
