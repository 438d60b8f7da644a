// How a library stands in front of libc.
#pragma once

#include <dlfcn.h>

#include <atomic>

#include "mock_hsa/system/sysfs/file_tree.h"
#include "mock_hsa/system/sysfs/files.h"

// Defines a function under the symbol `name`, in which `next` is the definition that it hides. The
// C++ name is another, so that it need not agree with the attributes in libc's headers.
#define HSARR_HOOK(Result, name, ...)                                               \
  namespace hook_##name {                                                           \
    [[maybe_unused]] static constinit Next<Result(__VA_ARGS__)> next(#name);        \
    __attribute__((visibility("default"))) Result hook(__VA_ARGS__) __asm__(#name); \
  }                                                                                 \
  Result hook_##name::hook(__VA_ARGS__)

namespace hsarr::sysfs {

// Looked up on first use, with no lock: hooks run before constructors and inside sanitizers.
template <class Function>
class Next {
 public:
  explicit constexpr Next(const char* name) : name_(name) {}

  template <class... Arguments>
  auto operator()(Arguments... arguments) {
    return reinterpret_cast<Function*>(find())(arguments...);
  }
  bool exists() { return find() != nullptr; }

 private:
  void* find() {
    void* address = address_.load(std::memory_order_relaxed);
    if (address || is_missing_.load(std::memory_order_relaxed)) return address;
    address = dlsym(RTLD_NEXT, name_);
    address_.store(address, std::memory_order_relaxed);
    if (!address) {
      is_missing_.store(true, std::memory_order_relaxed);
      dlerror();  // the program must not find our failure there
    }
    return address;
  }

  const char* name_;
  std::atomic<void*> address_{nullptr};
  std::atomic<bool> is_missing_{false};
};

// Calls `ours` with the normal form of a path that is served, and otherwise `real` with the path to
// give libc.
template <class Ours, class Real>
auto route(int folder, const char* path, const Ours& ours, const Real& real,
           LastLink last_link = LastLink::follow) -> decltype(real(path)) {
  if (!may_be_served(folder, path)) return real(path);
  const std::optional<std::string> normal = resolve(folder, path, last_link);
  if (!normal) return real(path);
  return is_served(*normal) ? ours(*normal) : real(normal->c_str());
}

}  // namespace hsarr::sysfs
