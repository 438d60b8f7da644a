// Questions about the libraries that are loaded in this process. None takes the loader's main lock,
// so they can be asked while another thread is inside dlopen.
#pragma once

#include <link.h>

#include <functional>
#include <string>
#include <vector>

namespace hsarr {

// Every build of ROCr, and our drop-in, gives its symbols this version, whatever its file is
// called.
constexpr std::string_view kRocrSymbolVersion = "ROCR_1";

bool is_rocr(const dl_phdr_info& library);

// Whether it links to a library whose name begins so.
bool needs(const dl_phdr_info& library, std::string_view name);

// Their paths, in the order of loading. The program's own is empty.
std::vector<std::string> loaded_libraries(
    const std::function<bool(const dl_phdr_info&)>& is_wanted);

// Goes up whenever one is loaded or unloaded.
uint64_t count_library_changes();

// The ROCr that holds a function, or if that is a tool's wrapper, the first that was loaded. Empty
// if there is none.
std::string path_of_rocr(const void* function);

// Its path. Empty for the program itself, and for an address in no library.
std::string library_holding(const void* address);

// Makes the library with this SONAME, if it is loaded, call `target` in place of an import.
void redirect_import(std::string_view soname, std::string_view import, void* target);

}  // namespace hsarr
