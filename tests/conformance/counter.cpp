// A tool that notes which functions the suite calls on real ROCr, and whether each ever succeeded.
// When the process exits it writes a line "FUNCTION never|refused|succeeded" for each to calls.txt.
#include <hsarr/api/thunks.h>

#include <atomic>
#include <cstdio>

namespace hsarr::conformance {
namespace {

using api::Function;
using api::Word;

struct Entry {
  void* next = nullptr;
  std::atomic<bool> called;
  std::atomic<bool> succeeded;
};
std::array<Entry, api::kFunctionCount> entries;

Word count(Function function, Word* args);

void wrap(Function function, void** slot) {
  if (slot == nullptr || *slot == nullptr) return;
  entries[index_of(function)].next = *slot;
  *slot = api::thunk_for<count>(function);
}

Word count(Function function, Word* args) {
  Entry& entry = entries[index_of(function)];
  entry.called = true;
  const Word result = api::invoke(function, entry.next, args);
  if (!info(function).succeeded(result)) return result;
  entry.succeeded = true;
  // The loader's functions have no slot in HsaApiTable.
  if (function == Function::hsa_system_get_major_extension_table &&
      static_cast<uint16_t>(args[0]) == HSA_EXTENSION_AMD_LOADER) {
    for (const Function other : api::served_functions()) {
      wrap(other, api::find_slot(reinterpret_cast<api::LoaderTable*>(args[3]), args[2], other));
    }
  }
  return result;
}

[[gnu::destructor]] void write_counts() {
  FILE* file = std::fopen("calls.txt", "w");
  for (const Function function : api::served_functions()) {
    const Entry& entry = entries[index_of(function)];
    const std::string name(info(function).name);
    if (info(function).table == api::Table::tools) continue;  // hooks that the runtime calls
    // The simulator offers PC sampling in every release.
    if (!api::has(api::kReleaseOfHeaders, function) &&
        info(function).table != api::Table::pc_sampling)
      continue;
    std::fprintf(file, "%s %s\n", name.c_str(),
                 entry.succeeded ? "succeeded"
                 : entry.called  ? "refused"
                                 : "never");
  }
  std::fclose(file);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] bool OnLoad(HsaApiTable* table, uint64_t /*version*/,
                                                      uint64_t /*failed_count*/,
                                                      const char* const* /*failed_names*/) {
  // The finalizer's table has version 0, since no finalizer is loaded, but its stubs are there.
  ApiTableVersion& finalizer = table->finalizer_ext_->version;
  const ApiTableVersion stated = finalizer;
  finalizer = {HSA_FINALIZER_API_TABLE_MAJOR_VERSION, sizeof(FinalizerExtTable)};
  for (const Function function : api::served_functions()) {
    wrap(function, api::find_slot(*table, function));
  }
  finalizer = stated;
  return true;
}

}  // namespace hsarr::conformance
