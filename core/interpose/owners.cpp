#include "core/interpose/owners.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>
#include <sched.h>
#include <unistd.h>
#include <unwind.h>

#include <typeinfo>

#include <atomic>
#include <cstring>

#include "core/base/libraries.h"
#include "core/base/old_libc.h"
#include "core/log/record.h"

namespace hsarr::interpose {
namespace {

using Lineage = decltype(ThreadState::lineage);

Lineage lineage_from(std::string_view text) {
  Lineage lineage{};
  if (text.size() < lineage.size()) {
    text.copy(lineage.data(), text.size());
    return lineage;
  }
  return lineage_from(fmt::format("deep-{:x}", log::hash_of(text).low));
}

// What a new thread starts with. A sanitizer's own start routine may run after ours, and until
// then malloc and free are not safe, so these come from a fixed pool.
struct Start {
  bool taken;  // atomic, but std::atomic's functions would call the sanitizer
  ThreadState state;
  void* (*routine)(void*);
  void* argument;
};
std::array<Start, 256> starts;
std::atomic<bool> has_threads = false;

Start& take_start() {
  for (;; sched_yield()) {
    for (Start& start : starts) {
      if (!__atomic_exchange_n(&start.taken, true, __ATOMIC_ACQUIRE)) return start;
    }
  }
}

__attribute__((no_sanitize("thread"))) void* run_thread(void* pooled) {
  Start& start = *static_cast<Start*>(pooled);
  this_thread = start.state;
  auto* const routine = start.routine;
  void* const argument = start.argument;
  __atomic_store_n(&start.taken, false, __ATOMIC_RELEASE);
  return routine(argument);
}

struct RuntimeCode {
  std::array<std::pair<uintptr_t, uintptr_t>, 8> ranges;
  size_t count = 0;
  bool on_stack = false;
};

int add_runtime_code(dl_phdr_info* library, size_t /*size*/, void* data) {
  auto& code = *static_cast<RuntimeCode*>(data);
  if (!is_rocr(*library) && !std::strstr(library->dlpi_name, "libhsarr-simulator.so")) return 0;
  for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    const uintptr_t start = library->dlpi_addr + segment.p_vaddr;
    if (code.count < code.ranges.size())
      code.ranges[code.count++] = {start, start + segment.p_memsz};
  }
  return 0;
}

_Unwind_Reason_Code look_at_frame(_Unwind_Context* frame, void* data) {
  auto& code = *static_cast<RuntimeCode*>(data);
  const uintptr_t address = _Unwind_GetIP(frame);
  for (const auto& [start, end] : std::span(code.ranges.data(), code.count)) {
    code.on_stack |= address >= start && address < end;
  }
  return code.on_stack ? _URC_END_OF_STACK : _URC_NO_REASON;
}

// What a thread will run, in terms that outlast a rebuild: the library that it starts in, or for
// std::thread, which starts all in one place, the type of its function.
uint64_t kind_of_thread(void* (*routine)(void*), void* argument) {
  const std::string library = library_holding(reinterpret_cast<void*>(routine));
  const std::string_view name = std::string_view(library).substr(library.rfind('/') + 1);
  if (!name.starts_with("libamd_comgr") && !name.starts_with("libLLVM")) has_threads = true;
  if (!name.starts_with("libstdc++.so")) return log::hash_of(name.substr(0, name.find('.'))).low;
  // The argument is a polymorphic object. With no run-time types, this entry of its table is null.
  const std::type_info* type = (*static_cast<const std::type_info* const* const*>(argument))[-1];
  return log::hash_of(type ? type->name() : "").low;
}

uint64_t origin_of_child(uint64_t kind) {
  auto& all = this_thread.children_by_kind;
  auto& [own_kind, count] = *std::find_if(all.begin(), all.end() - 1, [&](const auto& children) {
    return children.count == 0 || children.kind == static_cast<uint32_t>(kind);
  });
  own_kind = static_cast<uint32_t>(kind);
  return log::hash_of(api::bytes_of(std::array{this_thread.origin, kind, uint64_t{++count}})).low;
}

}  // namespace

// The hsa_init that opens the runtime does not pass through the table, so only the stack shows
// that a thread is being made by the runtime or by a tool's OnLoad.
bool is_opening_the_runtime() {
  if (this_thread.depth > 0) return false;
  RuntimeCode code;
  dl_iterate_phdr(add_runtime_code, &code);
  if (code.count > 0) _Unwind_Backtrace(look_at_frame, &code);
  return code.on_stack;
}

const char* lineage_of_this_thread() {
  if (this_thread.lineage[0] == '\0') {
    this_thread.lineage = lineage_from(gettid() == getpid() ? "main" : "unknown");
  }
  return this_thread.lineage.data();
}

void set_lineage_of_this_thread(std::string_view lineage) {
  this_thread.lineage = lineage_from(lineage);
}

int create_thread(pthread_t* thread, const pthread_attr_t* attributes, void* (*routine)(void*),
                  void* argument) {
  static const auto real =
      reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  Start& start = take_start();
  if (this_thread.owner == Owner::tool || is_opening_the_runtime()) {
    start.state = {.owner = Owner::tool, .lineage = lineage_from("runtime")};
  } else {
    const char* parent = lineage_of_this_thread();
    start.state = {.owner = Owner::program,
                   .origin = origin_of_child(kind_of_thread(routine, argument)),
                   .lineage = lineage_from(fmt::format("{}.{}", parent, ++this_thread.children))};
  }
  start.routine = routine;
  start.argument = argument;
  const int error = real(thread, attributes, run_thread, &start);
  if (error != 0) __atomic_store_n(&start.taken, false, __ATOMIC_RELEASE);
  return error;
}

bool has_started_threads() { return has_threads; }

void become_main_thread() {
  this_thread = {this_thread.owner, this_thread.is_busy, this_thread.depth};
  for (Start& start : starts) start.taken = false;
}

}  // namespace hsarr::interpose
