#include "core/chooser/real.h"

#include "core/base/symbol_versions.h"

namespace hsarr::chooser {
namespace {

#define HSARR_NAME(name) #name,
constexpr const char* kHiddenNames[] = {HSARR_HIDDEN_FUNCTIONS(HSARR_NAME)};
#undef HSARR_NAME

// Hooks run before any constructor.
constinit void* hidden_functions[static_cast<size_t>(Hidden::count)] = {};

}  // namespace

void* hidden(Hidden function) {
  const auto index = static_cast<size_t>(function);
  void* found = __atomic_load_n(&hidden_functions[index], __ATOMIC_RELAXED);
  if (found) return found;
  found = current_version(dlsym(RTLD_NEXT, kHiddenNames[index]), kHiddenNames[index]);
  __atomic_store_n(&hidden_functions[index], found, __ATOMIC_RELAXED);
  return found;
}

void find_hidden_functions() {
  for (size_t at = 0; at < std::size(kHiddenNames); ++at) hidden(static_cast<Hidden>(at));
  dlerror();  // the program must not find our failures there
}

}  // namespace hsarr::chooser
