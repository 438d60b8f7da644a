// Where the catalog's functions stand in a runtime's tables, and their C types.
#pragma once

#include <hsarr/api/newer.h>
#include <hsarr/api/release.h>

#include <string>
#include <vector>

namespace hsarr::api {

using LoaderTable = hsa_ven_amd_loader_1_03_pfn_t;

// NOLINTBEGIN(readability-identifier-naming): named after the enumerators of Table.
namespace table_type {
using core = CoreApiTable;
using amd = AmdExtTable;
using finalizer = FinalizerExtTable;
using image = ImageExtTable;
using pc_sampling = PcSamplingExtTable;
using loader = LoaderTable;
#ifdef HSA_TOOLS_API_TABLE_MAJOR_VERSION
using tools = ToolsApiTable;
#endif
}  // namespace table_type
// NOLINTEND(readability-identifier-naming)

// slots.def lists the functions that the installed headers have. Those keep the headers' types.
template <Function F>
struct SignatureOf : newer::SignatureOf<F> {};
#define HSARR_SLOT(name, table, member, arity)                               \
  template <>                                                                \
  struct SignatureOf<Function::name> {                                       \
    using Type = std::remove_pointer_t<decltype(table_type::table::member)>; \
  };
#define HSARR_CALLBACK(name, signature, ...) \
  template <>                                \
  struct SignatureOf<Function::name> {       \
    using Type = signature;                  \
  };
#include <hsarr/api/callbacks.def>
#include <hsarr/api/slots.def>
#undef HSARR_SLOT
#undef HSARR_CALLBACK

// The C type of a function or a callback.
template <Function F>
using Signature = typename SignatureOf<F>::Type;

// The functions of every release, without the callbacks.
std::span<const Function> served_functions();

// A sub-table, or null if the root is too short to have it or it is absent. The simulator offers
// PC sampling in every release, so this may find a table that the headers' HsaApiTable lacks.
ApiTableVersion* find_table(const HsaApiTable& root, Table table);

// A function's slot, or null if the table does not reach it by its stated size and version.
void** find_slot(const HsaApiTable& root, Function function);
void** find_slot(LoaderTable* table, size_t table_bytes, Function function);

// How many bytes of the loader extension's table a finished call wrote to `table`: none, unless it
// is one of the two functions that hand out extension tables.
size_t loader_table_bytes(Function function, const Word* args, Word result);
// The slots that such a call filled. The extension's functions are in no other table.
std::vector<std::pair<Function, void**>> loader_slots(Function function, const Word* args,
                                                      Word result);

// The function now in a slot, or null.
template <Function F>
Signature<F>* find_entry(const HsaApiTable& root) {
  void** slot = find_slot(root, F);
  return slot ? reinterpret_cast<Signature<F>*>(*slot) : nullptr;
}

// Why hsarr cannot be sure which function is in which of a runtime's slots, if it cannot.
std::optional<std::string> layout_mismatch(const HsaApiTable& root);

// The release of a runtime that has no such mismatch.
Release release_of(const HsaApiTable& root);

// How many of a runtime's functions lie in slots that hsarr does not know.
size_t count_unknown_slots(const HsaApiTable& root);

// Calls `target`, which has the function's C type, with arguments packed into words.
Word invoke(Function function, void* target, const Word* args);

}  // namespace hsarr::api
