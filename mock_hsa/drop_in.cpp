// libhsa-runtime64.so.1: the exports of every release of ROCr, each a jump through the table that
// tools patch. drop_in.map hides the few slots that ROCr does not export.
#include <tuple>

#include "mock_hsa/queries/image_limits.h"
#include "mock_hsa/runtime/table.h"

namespace {

template <class>
struct Parts;
template <class Returned, class... Args>
struct Parts<Returned(Args...)> {
  using Result = Returned;
  template <size_t Index>
  using Arg = std::tuple_element_t<Index, std::tuple<Args...>>;
};

template <hsarr::api::Function F>
hsarr::api::Signature<F>* target_of() {
  namespace api = hsarr::api;
  namespace mock = hsarr::mock;
  if (mock::has_switch_points_above.load(std::memory_order_relaxed)) mock::pass_above_tools(F);
  void** const slot = mock::exported_slots[api::index_of(F)].load(std::memory_order_acquire);
  return reinterpret_cast<api::Signature<F>*>(slot ? *slot : mock::kBottomEntries[F]);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the EXPORT macros end in the tables' names.
#define PARTS(name) Parts<hsarr::api::Signature<hsarr::api::Function::name>>
#define PARAMETER(name, index) PARTS(name)::Arg<index> arg##index
#define ARGUMENT(name, index) arg##index
#define LIST_0(item, name)
#define LIST_1(item, name) item(name, 0)
#define LIST_2(item, name) LIST_1(item, name), item(name, 1)
#define LIST_3(item, name) LIST_2(item, name), item(name, 2)
#define LIST_4(item, name) LIST_3(item, name), item(name, 3)
#define LIST_5(item, name) LIST_4(item, name), item(name, 4)
#define LIST_6(item, name) LIST_5(item, name), item(name, 5)
#define LIST_7(item, name) LIST_6(item, name), item(name, 6)
#define LIST_8(item, name) LIST_7(item, name), item(name, 7)
#define LIST_9(item, name) LIST_8(item, name), item(name, 8)
#define LIST_10(item, name) LIST_9(item, name), item(name, 9)

#define JUMP(name, arity)                                                         \
  extern "C" PARTS(name)::Result name(LIST_##arity(PARAMETER, name)) {            \
    return target_of<hsarr::api::Function::name>()(LIST_##arity(ARGUMENT, name)); \
  }
#define EXPORT_core JUMP
#define EXPORT_amd JUMP
#define EXPORT_finalizer JUMP
#define EXPORT_image JUMP
#define EXPORT_pc_sampling JUMP
#define EXPORT_tools(name, arity)
#define EXPORT_loader(name, arity)

#define HSARR_SLOT(name, table, member, arity) EXPORT_##table(name, arity)
#define HSARR_ABSENT_SLOT HSARR_SLOT
// The headers declare the unexported ones with C++ linkage in the global namespace.
namespace exports {
#include <hsarr/api/slots.def>
}

// HSA 1.0's names for the memory orders.
#define ALIAS(old, current) extern "C" [[gnu::alias(#current)]] decltype(current) old;
#define OLD_ACQUIRE(stem) ALIAS(stem##_acquire, stem##_scacquire)
#define OLD_RELEASE(stem) ALIAS(stem##_release, stem##_screlease)
#define OLD_ORDERS(stem) \
  OLD_ACQUIRE(stem) OLD_RELEASE(stem) ALIAS(stem##_acq_rel, stem##_scacq_screl)
// NOLINTEND(readability-identifier-naming)
OLD_ACQUIRE(hsa_queue_load_read_index)
OLD_ACQUIRE(hsa_queue_load_write_index)
OLD_ACQUIRE(hsa_signal_load)
OLD_ACQUIRE(hsa_signal_wait)
OLD_RELEASE(hsa_queue_store_read_index)
OLD_RELEASE(hsa_queue_store_write_index)
OLD_RELEASE(hsa_signal_store)
OLD_ORDERS(hsa_queue_add_write_index)
OLD_ORDERS(hsa_queue_cas_write_index)
OLD_ORDERS(hsa_signal_add)
OLD_ORDERS(hsa_signal_and)
OLD_ORDERS(hsa_signal_cas)
OLD_ORDERS(hsa_signal_exchange)
OLD_ORDERS(hsa_signal_or)
OLD_ORDERS(hsa_signal_subtract)
OLD_ORDERS(hsa_signal_xor)

extern "C" hsa_status_t hsa_amd_image_get_info_max_dim(hsa_agent_t agent,
                                                       hsa_agent_info_t attribute, void* value) {
  return hsarr::mock::image_max_dim(agent, attribute, value);
}

namespace {

// A debugger stops here to learn that the list of code objects is changing.
[[gnu::noinline]] void code_objects_changing() { asm volatile(""); }

}  // namespace

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
r_debug _amdgpu_r_debug = {hsarr::api::info(hsarr::api::kReleaseOfHeaders).debugger_version,
                           nullptr, reinterpret_cast<ElfW(Addr)>(&code_objects_changing),
                           r_debug::RT_CONSISTENT, 0};

[[gnu::constructor]] static void offer_rendezvous() {
  hsarr::mock::debugger_rendezvous = &_amdgpu_r_debug;
}
