// HSA 1.0's code objects. A handle is the address of an ELF file, and programs make their own by
// casting, so the simulator adopts any readable address when it first sees it.
#include "mock_hsa/code/loader.h"
#include "mock_hsa/code/uri.h"
#include "mock_hsa/runtime/simulated.h"

namespace hsarr::mock {
namespace {

struct CodeSymbol : Object {
  static constexpr ObjectKind kKind{api::Type::code_symbol, "code_symbol",
                                    HSA_STATUS_ERROR_INVALID_CODE_SYMBOL};
  SymbolFacts facts;
};

struct CodeObject : Object {
  static constexpr ObjectKind kKind{api::Type::code_object, "code_object",
                                    HSA_STATUS_ERROR_INVALID_CODE_OBJECT};
  std::string_view bytes() const { return copy ? *copy : code::bytes_at(as<const void*>()); }

  std::optional<std::string_view> copy;             // that deserializing made
  std::optional<std::vector<CodeSymbol*>> symbols;  // once it has been read
};

CodeObject& adopt(Runtime& runtime, hsa_code_object_t handle) {
  if (auto* known = runtime.objects.find<CodeObject>(handle)) return *known;
  char first = 0;
  if (!try_read(handle.handle, &first, 1)) {
    runtime.objects.refuse_handle(CodeObject::kKind, handle.handle);
  }
  return runtime.objects.add(std::make_unique<CodeObject>(),
                             {.handle = handle.handle, .internal = true});
}

// To this API a kernel descriptor is a variable like any other.
CodeObject& get_valid(Runtime& runtime, hsa_code_object_t handle) {
  CodeObject& object = adopt(runtime, handle);
  if (object.symbols) return object;
  const code::CodeObject contents = read_code_object(object.bytes());
  object.symbols.emplace();
  for (const code::Symbol& symbol : contents.symbols) {
    auto& made = runtime.objects.add(std::make_unique<CodeSymbol>(), {.internal = true});
    made.facts.symbol = symbol;
    object.symbols->push_back(&made);
  }
  return object;
}

}  // namespace

hsa_status_t simulated::hsa_code_object_deserialize(void* data, size_t size, const char*,
                                                    hsa_code_object_t* handle) {
  const Locked runtime;
  require(data && size != 0 && handle, "a pointer is null, or the size is 0");
  void* copy = runtime->address_space.allocate(size);
  if (!copy) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  std::memcpy(copy, data, size);
  auto& object = runtime->objects.add(std::make_unique<CodeObject>(), {.handle = address_of(copy)});
  object.copy.emplace(static_cast<const char*>(copy), size);
  *handle = object.as<hsa_code_object_t>();
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_code_object_serialize(
    hsa_code_object_t handle, hsa_status_t (*allocate)(size_t, hsa_callback_data_t, void**),
    hsa_callback_data_t data, const char*, void** result, size_t* size) {
  Locked runtime;
  require(allocate && result && size, "a pointer is null");
  const std::string bytes(get_valid(*runtime, handle).bytes());
  runtime.unlock();
  const hsa_status_t status = allocate(bytes.size(), data, result);
  if (status != HSA_STATUS_SUCCESS) return status;
  put_text(*result, bytes);
  *size = bytes.size();
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_code_object_destroy(hsa_code_object_t handle) {
  const Locked runtime;
  CodeObject& object = adopt(*runtime, handle);
  if (object.symbols) {
    for (CodeSymbol* symbol : *object.symbols) runtime->objects.destroy(*symbol);
  }
  if (object.copy) runtime->address_space.release(object.as<void*>());
  runtime->objects.destroy(object);
  return HSA_STATUS_SUCCESS;
}

// ROCr looks for the answers in notes that code objects have not had since version 2.
hsa_status_t simulated::hsa_code_object_get_info(hsa_code_object_t handle,
                                                 hsa_code_object_info_t attribute, void* value) {
  const Locked runtime;
  require(value, "the buffer for the value is null");
  get_valid(*runtime, handle);
  const api::Word asked = api::to_word(attribute);
  require(asked != HSA_CODE_OBJECT_INFO_TYPE &&
              asked <= HSA_CODE_OBJECT_INFO_DEFAULT_FLOAT_ROUNDING_MODE,
          "ROCr has no such attribute");
  return asked == HSA_CODE_OBJECT_INFO_ISA ? HSA_STATUS_ERROR_INVALID_ISA_NAME
                                           : HSA_STATUS_ERROR_INVALID_CODE_OBJECT;
}

hsa_status_t simulated::hsa_code_object_get_symbol_from_name(hsa_code_object_t handle,
                                                             const char* module, const char* name,
                                                             hsa_code_symbol_t* result) {
  const Locked runtime;
  require(name && result, "the name or the pointer for the symbol is null");
  const std::string wanted = qualified_name(module, name);
  for (const CodeSymbol* symbol : *get_valid(*runtime, handle).symbols) {
    if (symbol->facts.symbol.name != wanted) continue;
    *result = symbol->as<hsa_code_symbol_t>();
    return HSA_STATUS_SUCCESS;
  }
  return HSA_STATUS_ERROR_INVALID_SYMBOL_NAME;
}

hsa_status_t simulated::hsa_code_object_get_symbol(hsa_code_object_t handle, const char* name,
                                                   hsa_code_symbol_t* result) {
  return simulated::hsa_code_object_get_symbol_from_name(handle, nullptr, name, result);
}

hsa_status_t simulated::hsa_code_object_iterate_symbols(
    hsa_code_object_t handle, hsa_status_t (*callback)(hsa_code_object_t, hsa_code_symbol_t, void*),
    void* data) {
  Locked runtime;
  require(callback, "the callback is null");
  return iterate(runtime, handles_of<hsa_code_symbol_t>(*get_valid(*runtime, handle).symbols),
                 [&](hsa_code_symbol_t symbol) { return callback(handle, symbol, data); });
}

hsa_status_t simulated::hsa_code_symbol_get_info(hsa_code_symbol_t handle,
                                                 hsa_code_symbol_info_t attribute, void* value) {
  const Locked runtime;
  require(value, "the buffer for the value is null");
  const auto& symbol = runtime->objects.get<CodeSymbol>(handle);
  return status_of_query(symbol.facts.answer(api::to_word(attribute), value));
}

hsa_status_t simulated::hsa_executable_load_code_object(hsa_executable_t executable,
                                                        hsa_agent_t agent, hsa_code_object_t handle,
                                                        const char*) {
  Locked runtime;
  runtime->objects.get<Executable>(executable);
  const std::string_view bytes = adopt(*runtime, handle).bytes();
  // Finding the URI takes the dynamic linker's lock, whose holder may be waiting for ours.
  runtime.unlock();
  const Source source{bytes, uri_of_memory(bytes)};
  const Locked again;
  return again->part<Loader>().load(again->objects.get<Executable>(executable), agent, source,
                                    nullptr);
}

}  // namespace hsarr::mock
