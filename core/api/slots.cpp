#include <fmt/core.h>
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

struct Slot {
  Word (*invoke)(void* target, const Word* args) = nullptr;  // null if not served
  size_t offset = 0;
};

constexpr auto kSlots = [] {
  std::array<Slot, kFunctionCount> slots{};
#define HSARR_SLOT(name, table, member, arity)                                  \
  slots[index_of(Function::name)] = {&Invoker<Signature<Function::name>>::call, \
                                     offsetof(table_type::table, member)};
#define HSARR_CALLBACK(name, ...) \
  slots[index_of(Function::name)] = {&Invoker<Signature<Function::name>>::call};
#include <hsarr/api/callbacks.def>
#include <hsarr/api/slots.def>
#undef HSARR_SLOT
#undef HSARR_CALLBACK
  return slots;
}();

constexpr Function kServed[] = {
#define HSARR_SLOT(name, ...) Function::name,
#include <hsarr/api/slots.def>
#undef HSARR_SLOT
};

struct SubTable {
  Table table;
  std::string_view name;
  uint32_t major;
};

// In the order of Table.
constexpr SubTable kSubTables[] = {
    {Table::core, "core", HSA_CORE_API_TABLE_MAJOR_VERSION},
    {Table::amd, "AMD extension", HSA_AMD_EXT_API_TABLE_MAJOR_VERSION},
    {Table::finalizer, "finalizer", HSA_FINALIZER_API_TABLE_MAJOR_VERSION},
    {Table::image, "image", HSA_IMAGE_API_TABLE_MAJOR_VERSION},
    {Table::tools, "tools", 1},
    {Table::pc_sampling, "PC sampling", HSA_PC_SAMPLING_API_TABLE_MAJOR_VERSION},
};

void** slot_within(void* table, size_t table_bytes, Function function) {
  const Slot& slot = kSlots[index_of(function)];
  if (!slot.invoke || slot.offset + sizeof(void*) > table_bytes) return nullptr;
  return reinterpret_cast<void**>(static_cast<char*>(table) + slot.offset);
}

// ROCm 5.5 and 5.6 each inserted slots into the AMD table and kept its major version at 1, so
// there only the size tells the three layouts apart.
int amd_layout_generation(size_t table_bytes) {
  constexpr size_t kSlotsUpTo54 = 48;
  constexpr size_t kSlotsIn55 = 51;
  const auto exceeds = [&](size_t slots) {
    return table_bytes > sizeof(ApiTableVersion) + slots * sizeof(void*);
  };
  return exceeds(kSlotsIn55) ? 2 : exceeds(kSlotsUpTo54) ? 1 : 0;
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
  if (!table || table->major_id != kSubTables[static_cast<size_t>(which)].major) return nullptr;
  return slot_within(table, table->minor_id, function);
}

void** find_slot(LoaderTable* table, size_t table_bytes, Function function) {
  if (info(function).table != Table::loader) return nullptr;
  return slot_within(table, table_bytes, function);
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

std::optional<std::string> layout_mismatch(const HsaApiTable& root) {
  if (root.version.major_id != HSA_API_TABLE_MAJOR_VERSION) {
    return fmt::format("the runtime's API table has major version {}, and this build expects {}",
                       root.version.major_id, HSA_API_TABLE_MAJOR_VERSION);
  }
  for (const SubTable& expected : kSubTables) {
    const ApiTableVersion* table = find_table(root, expected.table);
    // An extension that is not loaded has version 0.
    if (!table || table->major_id == 0) continue;
    if (table->major_id != expected.major) {
      return fmt::format("the runtime's {} table has major version {}, and this build expects {}",
                         expected.name, table->major_id, expected.major);
    }
    if (expected.table == Table::amd && expected.major == 1 &&
        amd_layout_generation(table->minor_id) != amd_layout_generation(sizeof(AmdExtTable))) {
      return fmt::format(
          "the runtime's {} table has {} bytes and this build's has {}; ROCm 5 moved slots "
          "between those sizes",
          expected.name, table->minor_id, sizeof(AmdExtTable));
    }
  }
  return std::nullopt;
}

size_t count_unknown_slots(const HsaApiTable& root) {
  const auto pointers_in = [](const ApiTableVersion& table) {
    const size_t size = std::max<size_t>(table.minor_id, sizeof table) - sizeof table;
    return std::span(reinterpret_cast<void* const*>(&table + 1), size / sizeof(void*));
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
  return kSlots[index_of(function)].invoke(target, args);
}

}  // namespace hsarr::api
