// LLVM's assembler and disassembler.
#pragma once

#include <map>

#include "tests/support/process.h"

namespace hsarr::test {

struct Assembled {
  std::string text;  // as LLVM writes it
  std::string bytes;
};

// One for each line, with no bytes if LLVM refuses it.
std::vector<Assembled> assemble(const std::string& processor, const Words& lines);
// The texts of those that LLVM knows and would write the same, by their bytes.
std::map<std::string, std::string> disassemble(const std::string& processor,
                                               const Words& encodings);

}  // namespace hsarr::test
