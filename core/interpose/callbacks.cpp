#include "core/interpose/callbacks.h"

#include <hsarr/api/process.h>
#include <hsarr/api/thunks.h>

#include <atomic>
#include <deque>
#include <mutex>

#include "core/base/own_mutex.h"

namespace hsarr::interpose {
namespace {

// Closures that outlive their call. Those that the runtime drops without a word stay here, where a
// leak checker can still reach them.
class ClosurePool {
 public:
  ClosurePool() {
    pthread_atfork([] { immortal<ClosurePool>().lock_.lock(); }, unlock, unlock);
  }

  Closure* take(const Closure& closure) {
    const std::lock_guard guard(lock_);
    if (free_.empty()) return &all_.emplace_back(closure);
    Closure* reused = free_.back();
    free_.pop_back();
    return &(*reused = closure);
  }

  void give_back(Closure* closure) {
    const std::lock_guard guard(lock_);
    free_.push_back(closure);
  }

 private:
  static void unlock() { immortal<ClosurePool>().lock_.unlock(); }

  OwnMutex lock_;
  std::deque<Closure> all_;
  std::vector<Closure*> free_;
};

// hsa_amd_pointer_info's allocator takes no data.
thread_local Closure* current_allocator = nullptr;

bool was_last_time(Function callback, Word result) {
  return callback == Function::async_function || callback == Function::deallocation_callback ||
         (callback == Function::signal_handler && result == 0);
}

Word enter_callback(Function callback, Word* args) {
  const std::optional<size_t> data = api::info(callback).find_param(api::Role::user_data);
  Closure* closure = data ? api::from_word<Closure*>(args[*data]) : current_allocator;
  if (data) args[*data] = closure->data;
  const Word result =
      closure->observer({callback, args, closure->target, closure->owner, closure->signal});
  if (was_last_time(callback, result)) immortal<ClosurePool>().give_back(closure);
  return result;
}

// Deallocation callbacks are deregistered by address, so each of the caller's functions needs a
// trampoline of its own. Past this many different functions they run unwrapped.
constexpr size_t kDeallocators = 64;
std::array<std::atomic<void*>, kDeallocators> deallocators;

template <size_t>
void deallocation_trampoline(void* pointer, void* data) {
  api::Thunk<enter_callback, Function::deallocation_callback>::call(pointer, data);
}

template <size_t... Index>
void* own_trampoline_for(void* target, std::index_sequence<Index...> /*indices*/) {
  constexpr hsa_amd_deallocation_callback_t kTrampolines[] = {deallocation_trampoline<Index>...};
  for (size_t i = 0; i < kDeallocators; ++i) {
    void* holder = nullptr;
    if (deallocators[i].compare_exchange_strong(holder, target) || holder == target) {
      return reinterpret_cast<void*>(kTrampolines[i]);
    }
  }
  return nullptr;
}

}  // namespace

WrappedCallback::WrappedCallback(Function function, Word* args, Word (*observer)(const Callback&))
    : outer_allocator_(current_allocator) {
  const api::FunctionInfo& info = api::info(function);
  const std::optional<size_t> position = info.find_param(api::Role::callback);
  if (!position || args[*position] == 0) return;
  const Function callback = info.params()[*position].callback;
  void* const target = api::from_word<void*>(args[*position]);
  void* const trampoline =
      callback == Function::deallocation_callback
          ? own_trampoline_for(target, std::make_index_sequence<kDeallocators>())
          : api::callback_thunk_for<enter_callback>(callback);
  if (!trampoline) return;
  args[*position] = api::to_word(trampoline);

  const std::optional<size_t> data = info.find_param(api::Role::user_data);
  during_call_ = {target, data ? args[*data] : 0, this_thread.owner, observer,
                  callback == Function::signal_handler ? *args : 0};
  if (callback == Function::list_allocator) current_allocator = &during_call_;
  if (!data) return;
  if (outlives_its_call(callback)) lasting_ = immortal<ClosurePool>().take(during_call_);
  args[*data] = api::to_word(lasting_ ? lasting_ : &during_call_);
}

WrappedCallback::~WrappedCallback() {
  current_allocator = outer_allocator_;
  if (lasting_) immortal<ClosurePool>().give_back(lasting_);
}

}  // namespace hsarr::interpose
