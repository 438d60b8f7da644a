#include <fmt/format.h>
#include <hsarr/api/slots.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/api/args.h"

namespace hsarr::api {
namespace {

template <class Result, class... Args, size_t... Index>
Word unpack(Result (*target)(Args...), [[maybe_unused]] const Word* args,
            std::index_sequence<Index...>) {
  if constexpr (std::is_void_v<Result>) {
    target(from_word<Args>(args[Index])...);
    return 0;
  } else {
    return to_word(target(from_word<Args>(args[Index])...));
  }
}

template <class>
struct Invoker;
template <class Result, class... Args>
struct Invoker<Result(Args...)> {
  static Word call(void* target, const Word* args) {
    return unpack(reinterpret_cast<Result (*)(Args...)>(target), args,
                  std::index_sequence_for<Args...>());
  }
};

constexpr Word (*kInvokers[])(void* target, const Word* args) = {
#define HSARR_FUNCTION(name, ...) &Invoker<Signature<Function::name>>::call,
#define HSARR_CALLBACK HSARR_FUNCTION
#include <hsarr/api/functions.def>
// After the functions.
#include <hsarr/api/callbacks.def>
#undef HSARR_FUNCTION
#undef HSARR_CALLBACK
};

constexpr Function kServed[] = {
#define HSARR_FUNCTION(name, ...) Function::name,
#include <hsarr/api/functions.def>
#undef HSARR_FUNCTION
};

constexpr const ReleaseInfo& kNewest = info(Release::next);

struct SubTable {
  Table table;
  std::string_view name;
  uint32_t newest_major;
};

// In the order of Table.
constexpr SubTable kSubTables[] = {
    {Table::core, "core", kNewest.table_major},
    {Table::amd, "AMD extension", kNewest.table_major},
    {Table::finalizer, "finalizer", kNewest.table_major},
    {Table::image, "image", kNewest.table_major},
    {Table::tools, "tools", 1},
    {Table::pc_sampling, "PC sampling", 1},
};

void** slot_within(void* slots, size_t bytes, Release layout, Function function) {
  const std::optional<size_t> slot = slot_of(layout, function);
  return slot && *slot < bytes / sizeof(void*) ? static_cast<void**>(slots) + *slot : nullptr;
}

size_t bytes_of_slots(const ApiTableVersion& table) {
  return std::max<size_t>(table.minor_id, sizeof table) - sizeof table;
}

}  // namespace

std::span<const Function> served_functions() { return kServed; }

ApiTableVersion* find_table(const HsaApiTable& root, Table table) {
  if (table > Table::pc_sampling) return nullptr;
  const size_t offset = sizeof(ApiTableVersion) + static_cast<size_t>(table) * sizeof(void*);
  if (offset + sizeof(void*) > root.version.minor_id) return nullptr;
  return load<ApiTableVersion*>({reinterpret_cast<const char*>(&root) + offset, sizeof(void*)});
}

void** find_slot(const HsaApiTable& root, Function function) {
  const Table which = info(function).table;
  ApiTableVersion* table = find_table(root, which);
  if (!table || table->major_id == 0 ||
      table->major_id > kSubTables[static_cast<size_t>(which)].newest_major) {
    return nullptr;
  }
  // ROCm 5.5 and 5.6 each inserted slots into the AMD table and kept its major version at 1, so
  // there only the size tells the layouts apart. All other tables have only grown at their ends.
  const bool is_rocm5s = which == Table::amd && table->major_id == 1;
  const Release layout = is_rocm5s ? release_with(1, table->minor_id) : Release::next;
  return slot_within(table + 1, bytes_of_slots(*table), layout, function);
}

void** find_slot(LoaderTable* table, size_t table_bytes, Function function) {
  if (info(function).table != Table::loader) return nullptr;
  return slot_within(table, table_bytes, Release::next, function);
}

size_t loader_table_bytes(Function function, const Word* args, Word result) {
  constexpr size_t kBytesByMinor[] = {sizeof(hsa_ven_amd_loader_1_00_pfn_t),
                                      sizeof(hsa_ven_amd_loader_1_01_pfn_t),
                                      sizeof(hsa_ven_amd_loader_1_02_pfn_t), sizeof(LoaderTable)};
  const bool by_length = function == Function::hsa_system_get_major_extension_table;
  if (!by_length && function != Function::hsa_system_get_extension_table) return 0;
  const Args given(function, args);
  if (result != HSA_STATUS_SUCCESS || given["extension"] != HSA_EXTENSION_AMD_LOADER) return 0;
  if (by_length) return std::min<size_t>(given["table_length"], sizeof(LoaderTable));
  return kBytesByMinor[std::min<size_t>(given["version_minor"], std::size(kBytesByMinor) - 1)];
}

std::vector<std::pair<Function, void**>> loader_slots(Function function, const Word* args,
                                                      Word result) {
  std::vector<std::pair<Function, void**>> slots;
  const size_t bytes = loader_table_bytes(function, args, result);
  if (bytes == 0) return slots;
  auto* const table = Args(function, args).get<LoaderTable*>("table");
  for (const Function member : served_functions()) {
    if (void** const slot = find_slot(table, bytes, member)) slots.emplace_back(member, slot);
  }
  return slots;
}

std::optional<std::string> layout_mismatch(const HsaApiTable& root) {
  const auto unknown = [](std::string_view table, uint32_t major, uint32_t newest) {
    return fmt::format(
        "the runtime's {} table has major version {}, and hsarr knows those up to {}", table, major,
        newest);
  };
  if (root.version.major_id == 0 || root.version.major_id > kNewest.root_major) {
    return unknown("API", root.version.major_id, kNewest.root_major);
  }
  for (const SubTable& expected : kSubTables) {
    // An extension that is not loaded has version 0.
    const ApiTableVersion* table = find_table(root, expected.table);
    if (table && table->major_id > expected.newest_major) {
      return unknown(expected.name, table->major_id, expected.newest_major);
    }
  }
  return std::nullopt;
}

Release release_of(const HsaApiTable& root) {
  const ApiTableVersion* amd = find_table(root, Table::amd);
  return release_with(root.version.major_id, amd ? amd->minor_id : 0);
}

size_t count_unknown_slots(const HsaApiTable& root) {
  const auto pointers_in = [](const ApiTableVersion& table) {
    return std::span(reinterpret_cast<void* const*>(&table + 1),
                     bytes_of_slots(table) / sizeof(void*));
  };
  std::set<const void*> known;
  for (const Function function : kServed) known.insert(find_slot(root, function));
  size_t unknown = 0;
  for (void* const& entry : pointers_in(root.version)) {
    // The tools table holds what the runtime calls, and not what programs do.
    const auto* table = static_cast<const ApiTableVersion*>(entry);
    if (!table || table->major_id == 0 || table == find_table(root, Table::tools)) continue;
    for (void* const& slot : pointers_in(*table)) unknown += slot && !known.contains(&slot) ? 1 : 0;
  }
  return unknown;
}

Word invoke(Function function, void* target, const Word* args) {
  return kInvokers[index_of(function)](target, args);
}

}  // namespace hsarr::api
