// ROCr lists an executable's symbols in the order of a hash of its agent's address, and HIP's calls
// follow that order. So an exact log names each symbol just before the callback that is given it.
#pragma once

#include <string>

#include "core/interpose/function_table.h"

namespace hsarr::threads {

using api::Function;
using api::Word;

inline bool lists_a_symbol(Function callback) {
  return callback == Function::symbol_callback || callback == Function::agent_symbol_callback;
}

inline size_t position_of_symbol(Function callback) {
  return *api::info(callback).find_param("symbol");
}

inline std::string name_of_symbol(const interpose::FunctionTable& unpatched, Word symbol) {
  constexpr Function kGetInfo = Function::hsa_executable_symbol_get_info;
  uint32_t length = 0;
  unpatched(kGetInfo, symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH, &length);
  std::string name(length + 1, '\0');
  unpatched(kGetInfo, symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME, name.data());
  return "symbol " + name.substr(0, name.find('\0'));
}

}  // namespace hsarr::threads
