// Code objects, executables, symbols and the loader extension.
#include <fcntl.h>

#include <array>

#include "tests/conformance/runtime.h"
#include "tests/support/process.h"

namespace hsarr::conformance {
namespace {

using Symbol = hsa_executable_symbol_t;

class Code : public Runtime {
 protected:
  void SetUp() override {
    ASSERT_NO_FATAL_FAILURE(Runtime::SetUp());
    ASSERT_OK(
        hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, sizeof loader, &loader));
  }

  hsa_status_t load(hsa_executable_t executable, hsa_code_object_reader_t reader) {
    return hsa_executable_load_agent_code_object(executable, gpu, reader, nullptr, &loaded);
  }

  template <class T = char>
  T* address_of(hsa_executable_t executable, const char* name) {
    Symbol symbol{};
    EXPECT_OK(hsa_executable_get_symbol_by_name(executable, name, &gpu, &symbol));
    return get<T*>(hsa_executable_symbol_get_info, symbol,
                   HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS);
  }

  template <class T>
  T about_loaded(int attribute) {
    return get<T>(loader.hsa_ven_amd_loader_loaded_code_object_get_info, loaded, attribute);
  }

  std::string uri() {
    const auto text =
        about_loaded<std::array<char, 4096>>(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI);
    EXPECT_EQ(about_loaded<uint32_t>(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI_LENGTH),
              strlen(text.data()));
    return text.data();
  }

  hsa_ven_amd_loader_1_03_pfn_t loader{};
  hsa_loaded_code_object_t loaded{};
  std::string code = test::read_file(HSARR_TEST_KERNELS);
};

template <class T>
T value_at(const T* address) {
  T value{};
  EXPECT_OK(hsa_memory_copy(&value, address, sizeof value));
  return value;
}

std::string name_of_symbol(Symbol symbol) {
  return get<std::array<char, 64>>(hsa_executable_symbol_get_info, symbol,
                                   HSA_EXECUTABLE_SYMBOL_INFO_NAME)
      .data();
}

hsa_status_t add_symbol(hsa_executable_t /*executable*/, Symbol symbol, void* symbols) {
  (*static_cast<std::map<std::string, Symbol>*>(symbols))[name_of_symbol(symbol)] = symbol;
  return HSA_STATUS_SUCCESS;
}

TEST_F(Code, ReaderMisuse) {
  hsa_code_object_reader_t reader{};
  auto* from_part = loader.hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size;
  AGREE(hsa_code_object_reader_create_from_memory(nullptr, 1, &reader));
  AGREE(hsa_code_object_reader_create_from_memory(code.data(), 0, &reader));
  AGREE(hsa_code_object_reader_create_from_memory(code.data(), code.size(), nullptr));
  AGREE(hsa_code_object_reader_create_from_file(-1, &reader));
  AGREE(hsa_code_object_reader_create_from_file(0, nullptr));
  AGREE(from_part(-1, 0, 1, &reader));
  AGREE(from_part(0, 0, 0, &reader));
  AGREE(hsa_code_object_reader_destroy({}));
}

TEST_F(Code, TheStatesOfAnExecutable) {
  hsa_executable_t executable{};
  AGREE(hsa_executable_create_alt(unknown<hsa_profile_t>(), {}, nullptr, &executable));
  AGREE(hsa_executable_create_alt(HSA_PROFILE_BASE, unknown<hsa_default_float_rounding_mode_t>(),
                                  nullptr, &executable));
  AGREE(hsa_executable_create_alt(HSA_PROFILE_BASE, {}, nullptr, nullptr));
  AGREE(hsa_executable_create(HSA_PROFILE_BASE, unknown<hsa_executable_state_t>(), nullptr,
                              &executable));
  for (const auto state : {HSA_EXECUTABLE_STATE_UNFROZEN, HSA_EXECUTABLE_STATE_FROZEN}) {
    ASSERT_OK(hsa_executable_create(HSA_PROFILE_FULL, state, "", &executable));
    for (int number = 0; number < 5; ++number) {
      AGREE(bytes_from([&](void* value) {
        return hsa_executable_get_info(executable, static_cast<hsa_executable_info_t>(number),
                                       value);
      }));
    }
    EXPECT_OK(hsa_executable_destroy(executable));
  }

  executable = load_kernels();
  uint32_t result = 7;
  EXPECT_ERROR(hsa_executable_freeze(executable, nullptr), FROZEN_EXECUTABLE);
  EXPECT_ERROR(load(executable, make_reader(HSARR_TEST_KERNELS)), FROZEN_EXECUTABLE);
  EXPECT_ERROR(hsa_executable_global_variable_define(executable, "late", &result),
               FROZEN_EXECUTABLE);
  EXPECT_OK(hsa_executable_validate(executable, &result));
  EXPECT_OK(hsa_executable_validate_alt(executable, nullptr, &result));
  EXPECT_EQ(result, 0U);
  AGREE(hsa_executable_validate(executable, nullptr));
  AGREE(hsa_executable_validate({}, &result));
  AGREE(hsa_executable_freeze({}, nullptr));
  AGREE(hsa_executable_get_info({}, HSA_EXECUTABLE_INFO_STATE, &result));
  AGREE(hsa_executable_destroy({}));
}

TEST_F(Code, WhatCannotBeLoaded) {
  const auto load_changed = [&](size_t offset, char byte) {
    std::string changed = code;
    changed[offset] = byte;
    hsa_code_object_reader_t reader{};
    EXPECT_OK(hsa_code_object_reader_create_from_memory(changed.data(), changed.size(), &reader));
    const hsa_status_t status = load(make_executable(), reader);
    EXPECT_OK(hsa_code_object_reader_destroy(reader));
    return status;
  };
  constexpr size_t kAbiVersion = 8;
  constexpr size_t kProcessor = 48;
  constexpr size_t kFeatures = 49;
  AGREE(load_changed(kAbiVersion, 77));
  AGREE(load_changed(kProcessor, 0x2f));  // gfx906
  AGREE(load_changed(kProcessor, 0x7f));  // none
  AGREE(load_changed(kFeatures, 0x07));   // needs XNACK
  const hsa_code_object_reader_t reader = make_reader(HSARR_TEST_KERNELS);
  AGREE(load({}, reader));
  AGREE(load(make_executable(), {}));
  AGREE(hsa_executable_load_program_code_object(make_executable(), reader, nullptr, nullptr));
}

TEST_F(Code, Symbols) {
  const hsa_executable_t executable = load_kernels();
  std::map<std::string, Symbol> symbols;
  EXPECT_OK(hsa_executable_iterate_symbols(executable, add_symbol, &symbols));
  AGREE(symbols.size());
  for (const auto& entry : symbols) {
    for (int number = 0; number < 25; ++number) {
      const auto attribute = static_cast<hsa_executable_symbol_info_t>(number);
      const Query query = [&](void* value) {
        return hsa_executable_symbol_get_info(entry.second, attribute, value);
      };
      const bool is_address = number >= HSA_EXECUTABLE_SYMBOL_INFO_AGENT &&
                              number <= HSA_EXECUTABLE_SYMBOL_INFO_INDIRECT_FUNCTION_OBJECT;
      AGREE_ON(entry.first + " " + std::to_string(number),
               is_address ? size_from(query) : bytes_from(query));
    }
  }
  uint32_t value = 0;
  AGREE(hsa_executable_symbol_get_info({}, HSA_EXECUTABLE_SYMBOL_INFO_TYPE, &value));
  AGREE(hsa_executable_symbol_get_info(symbols.at("marker"), HSA_EXECUTABLE_SYMBOL_INFO_TYPE,
                                       nullptr));
}

TEST_F(Code, FindingSymbols) {
  const hsa_executable_t executable = load_kernels();
  Symbol symbol{};
  EXPECT_ERROR(hsa_executable_get_symbol_by_name(executable, "absent", &gpu, &symbol),
               INVALID_SYMBOL_NAME);
  AGREE(hsa_executable_get_symbol_by_name(executable, "nothing", &gpu, &symbol));
  AGREE(hsa_executable_get_symbol_by_name(executable, "marker", &other_gpu, &symbol));
  AGREE(hsa_executable_get_symbol_by_name(executable, "marker", nullptr, &symbol));
  AGREE(hsa_executable_get_symbol_by_name(executable, nullptr, &gpu, &symbol));
  AGREE(hsa_executable_get_symbol(executable, "module", "marker", gpu, 0, &symbol));
  AGREE(hsa_executable_get_symbol(executable, nullptr, "", gpu, 0, &symbol));
  ASSERT_OK(hsa_executable_get_symbol(executable, nullptr, "marker", gpu, 0, &symbol));
  EXPECT_EQ(name_of(get<hsa_agent_t>(hsa_executable_symbol_get_info, symbol,
                                     HSA_EXECUTABLE_SYMBOL_INFO_AGENT)),
            "gpu");

  const auto add_for_agent = [](hsa_executable_t own, hsa_agent_t, Symbol one, void* symbols) {
    return add_symbol(own, one, symbols);
  };
  for (const hsa_agent_t agent : {gpu, other_gpu, hsa_agent_t{}}) {
    std::map<std::string, Symbol> symbols;
    AGREE(hsa_executable_iterate_agent_symbols(executable, agent, add_for_agent, &symbols));
    AGREE(hsa_executable_iterate_program_symbols(executable, add_symbol, &symbols));
    AGREE(symbols.size());
  }
  AGREE(hsa_executable_iterate_symbols(executable, nullptr, nullptr));
  AGREE(hsa_executable_iterate_symbols(
      executable, [](hsa_executable_t, Symbol, void*) { return HSA_STATUS_INFO_BREAK; }, nullptr));
}

TEST_F(Code, VariablesAreInitialisedAndRelocated) {
  const hsa_executable_t executable = load_kernels();
  int* marker = address_of<int>(executable, "marker");
  EXPECT_EQ(value_at(marker), 4711);
  EXPECT_EQ(value_at(address_of<int*>(executable, "marker_address")), marker);
  EXPECT_EQ(value_at(address_of<int>(executable, "zeroed") + 1023), 0);
  EXPECT_EQ(value_at(address_of<int>(executable, "primes") + 3), 7);
  hsa_amd_pointer_info_t info{.size = sizeof info};
  EXPECT_OK(hsa_amd_pointer_info(marker, &info, nullptr, nullptr, nullptr));
  AGREE(std::pair(info.type, name_of(info.agentOwner)));
}

TEST_F(Code, ExternalVariables) {
  const hsa_code_object_reader_t reader = make_reader(HSARR_TEST_EXTERNAL_KERNELS);
  int* outside = allocate<int>(gpu_pool, 2);
  AGREE_EXCEPT("undefined-variable", load(make_executable(), reader));
  const hsa_executable_t executable = make_executable();
  EXPECT_OK(hsa_executable_agent_global_variable_define(executable, gpu, "outside", outside));
  EXPECT_OK(hsa_executable_readonly_variable_define(executable, gpu, "constant", outside));
  EXPECT_OK(hsa_executable_global_variable_define(executable, "everywhere", outside));
  AGREE(hsa_executable_agent_global_variable_define(executable, gpu, "outside", outside));
  AGREE(hsa_executable_agent_global_variable_define(executable, other_gpu, "outside", outside));
  AGREE(hsa_executable_global_variable_define(executable, "everywhere", outside));
  AGREE(hsa_executable_global_variable_define(executable, nullptr, outside));
  ASSERT_OK(load(executable, reader));
  ASSERT_OK(hsa_executable_freeze(executable, nullptr));
  EXPECT_EQ(value_at(address_of<int*>(executable, "second_outside")), outside + 1);
  std::map<std::string, Symbol> symbols;
  EXPECT_OK(hsa_executable_iterate_program_symbols(executable, add_symbol, &symbols));
  AGREE(symbols.size());
}

TEST_F(Code, TheLoaderDescribesWhatIsLoaded) {
  const hsa_executable_t executable = make_executable();
  ASSERT_OK(load(executable, make_reader(HSARR_TEST_KERNELS)));
  ASSERT_OK(hsa_executable_freeze(executable, nullptr));
  for (int number = 0; number < 15; ++number) {
    if (number == HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI) continue;
    AGREE_ON(std::to_string(number), size_from([&](void* value) {
               return loader.hsa_ven_amd_loader_loaded_code_object_get_info(
                   loaded, static_cast<hsa_ven_amd_loader_loaded_code_object_info_t>(number),
                   value);
             }));
  }
  AGREE(about_loaded<uint32_t>(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_KIND));
  AGREE(
      about_loaded<uint32_t>(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_TYPE));
  AGREE(about_loaded<uint64_t>(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_SIZE));
  EXPECT_EQ(name_of(about_loaded<hsa_agent_t>(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_AGENT)),
            "gpu");
  EXPECT_EQ(
      std::string(about_loaded<char*>(
                      HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_BASE),
                  about_loaded<size_t>(
                      HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_SIZE)),
      code);
  EXPECT_TRUE(uri().starts_with("memory://" + std::to_string(getpid()) + "#offset=0x")) << uri();
  const char* base = about_loaded<char*>(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_BASE);
  const int* marker = address_of<int>(executable, "marker");
  AGREE(reinterpret_cast<const char*>(marker) - base);
  AGREE(about_loaded<char*>(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_DELTA) - base);

  const void* on_host = nullptr;
  hsa_executable_t owner{};
  ASSERT_OK(loader.hsa_ven_amd_loader_query_host_address(marker, &on_host));
  EXPECT_EQ(*static_cast<const int*>(on_host), 4711);
  EXPECT_OK(loader.hsa_ven_amd_loader_query_executable(marker, &owner));
  EXPECT_EQ(owner.handle, executable.handle);
  for (const void* elsewhere : {not_an_object(), static_cast<void*>(nullptr)}) {
    AGREE(loader.hsa_ven_amd_loader_query_host_address(elsewhere, &on_host));
    AGREE(loader.hsa_ven_amd_loader_query_executable(elsewhere, &owner));
  }

  std::array<hsa_ven_amd_loader_segment_descriptor_t, 8> segments{};
  size_t count = 0;
  EXPECT_OK(loader.hsa_ven_amd_loader_query_segment_descriptors(nullptr, &count));
  AGREE(count);
  size_t wrong_count = count + 1;
  AGREE(loader.hsa_ven_amd_loader_query_segment_descriptors(segments.data(), &wrong_count));
  AGREE(loader.hsa_ven_amd_loader_query_segment_descriptors(nullptr, &wrong_count));
  EXPECT_OK(loader.hsa_ven_amd_loader_query_segment_descriptors(segments.data(), &count));
  AGREE(std::tuple(static_cast<const char*>(segments[0].segment_base) - base,
                   segments[0].segment_size, segments[0].code_object_storage_type,
                   segments[0].code_object_storage_offset));
}

TEST_F(Code, TheLoaderListsExecutablesAndTheirCodeObjects) {
  make_executable();
  const hsa_executable_t executable = load_kernels();
  const auto listed = collect<hsa_executable_t>(loader.hsa_ven_amd_loader_iterate_executables);
  AGREE(listed.size());
  EXPECT_EQ(listed.back().handle, executable.handle);
  AGREE(loader.hsa_ven_amd_loader_iterate_executables(nullptr, nullptr));
  auto* iterate = loader.hsa_ven_amd_loader_executable_iterate_loaded_code_objects;
  const auto keep = [](hsa_executable_t, hsa_loaded_code_object_t one, void* out) {
    *static_cast<hsa_loaded_code_object_t*>(out) = one;
    return HSA_STATUS_SUCCESS;
  };
  ASSERT_OK(iterate(executable, keep, &loaded));
  EXPECT_EQ(about_loaded<uint64_t>(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_EXECUTABLE),
            executable.handle);
  AGREE(iterate({}, keep, &loaded));
  AGREE(iterate(executable, nullptr, nullptr));
}

TEST_F(Code, FromAFileOrAPartOfOne) {
  const test::TemporaryFolder folder;
  for (const size_t offset : {0, 4096}) {
    test::write_file(folder / "a b.co", std::string(offset, 'x') + code);
    const int file = open((folder / "a b.co").c_str(), O_RDONLY);
    hsa_code_object_reader_t reader{};
    ASSERT_OK(offset == 0
                  ? hsa_code_object_reader_create_from_file(file, &reader)
                  : loader.hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size(
                        file, offset, code.size(), &reader));
    close(file);
    const hsa_executable_t executable = make_executable();
    ASSERT_OK(load(executable, reader));
    ASSERT_OK(hsa_executable_freeze(executable, nullptr));
    EXPECT_EQ(value_at(address_of<int>(executable, "marker")), 4711);
    EXPECT_TRUE(uri().starts_with("file:///"));
    AGREE(uri().substr(uri().rfind('/')));
    EXPECT_OK(hsa_code_object_reader_destroy(reader));
  }
}

TEST_F(Code, TheOldCodeObjectFunctions) {
  hsa_code_object_t object{};
  AGREE(hsa_code_object_deserialize(code.data(), 0, nullptr, &object));
  AGREE(hsa_code_object_deserialize(nullptr, 1, nullptr, &object));
  AGREE(hsa_code_object_destroy({}));
  ASSERT_OK(hsa_code_object_deserialize(code.data(), code.size(), nullptr, &object));
  // ROCr has an assertion against any attribute but the version.
  for (int number = 0; number < (HSARR_ROCR_ASSERTS ? 1 : 7); ++number) {
    AGREE_ON("attribute " + std::to_string(number), size_from([&](void* value) {
               return hsa_code_object_get_info(object, static_cast<hsa_code_object_info_t>(number),
                                               value);
             }));
  }

  hsa_code_symbol_t symbol{};
  int count = 0;
  const auto count_one = [](hsa_code_object_t, hsa_code_symbol_t one, void* total) {
    std::array<char, 256> name{};
    hsa_code_symbol_get_info(one, HSA_CODE_SYMBOL_INFO_NAME, name.data());
    // Some compilers add a local symbol of their own, which only ROCr lists.
    if (!std::string_view(name.data()).starts_with("__")) ++*static_cast<int*>(total);
    return HSA_STATUS_SUCCESS;
  };
  AGREE(hsa_code_object_iterate_symbols(object, count_one, &count));
  AGREE(count);
  AGREE(hsa_code_object_get_symbol(object, "absent", &symbol));
  AGREE(hsa_code_object_get_symbol(object, "marker", &symbol));
  AGREE(hsa_code_object_get_symbol_from_name(object, nullptr, "marker", &symbol));
  for (const int number : {0, 1, 2, 3, 5, 6, 7, 8, 9, 10, 17, 99}) {
    AGREE_ON("symbol " + std::to_string(number), bytes_from([&](void* value) {
               return hsa_code_symbol_get_info(symbol, static_cast<hsa_code_symbol_info_t>(number),
                                               value);
             }));
  }

  void* copy = nullptr;
  size_t size = 0;
  const auto allocator = [](size_t bytes, hsa_callback_data_t, void** out) {
    *out = malloc(bytes);
    return HSA_STATUS_SUCCESS;
  };
  ASSERT_OK(hsa_code_object_serialize(object, allocator, {}, nullptr, &copy, &size));
  EXPECT_EQ(std::string(static_cast<char*>(copy), size), code);
  free(copy);

  const hsa_executable_t executable = make_executable();
  AGREE(hsa_executable_load_code_object(executable, gpu, {}, nullptr));
  ASSERT_OK(hsa_executable_load_code_object(executable, gpu, object, nullptr));
  ASSERT_OK(hsa_executable_freeze(executable, nullptr));
  EXPECT_EQ(value_at(address_of<int>(executable, "marker")), 4711);
  EXPECT_OK(hsa_code_object_destroy(object));
}

}  // namespace
}  // namespace hsarr::conformance
