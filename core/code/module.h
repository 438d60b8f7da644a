// A code object that is asked about its kernels' code: whether it is the same as another's, and
// what it does with its arguments and with memory.
//
// A program's file changes with every build: kernels move, unrelated ones come and go, and clang
// puts a hash of the source's path in a symbol. A *fingerprint* covers only what can affect one
// kernel or variable: its own bytes, and those of all the functions, constants and variables that
// it leads to. Distances between them are left out, and so are names, except those of variables.
#pragma once

#include <map>

#include "core/base/address_map.h"
#include "core/code/code_object.h"
#include "core/gpu/argument_use.h"
#include "core/gpu/footprint.h"

namespace hsarr::code {

// A symbol's name without the suffix that makes it unique to one compilation.
std::string_view stable_name(std::string_view symbol);

// Everything is worked out when it is first asked for, so its user serialises all calls.
class Module {
 public:
  // Throws Malformed.
  explicit Module(std::string bytes);

  const std::vector<Kernel>& kernels() const { return object_.kernels; }
  const CodeObject& object() const { return object_; }

  uint64_t fingerprint(const Kernel& kernel);
  uint64_t fingerprint(const Definition& definition);

  // Each gives null if there is none.
  const Definition* definition_at(uint64_t address);
  const Definition* definition_named(std::string_view name);
  // Where the byte at an address of another module is in this one, by its symbol.
  std::optional<uint64_t> counterpart(Module& other, uint64_t address);

  // Those that a kernel uses and the host can set, in an order that equal kernels share. Variables
  // that the loader puts addresses in are left out.
  const std::vector<const Definition*>& variables_of(const Kernel& kernel);

  // For any values of the arguments, and for those of which some bytes are known.
  const std::vector<gpu::Use>& argument_use(const Kernel& kernel);
  const std::vector<gpu::Use>& argument_use(const Kernel& kernel,
                                            const std::vector<std::optional<uint8_t>>& known);

  gpu::Footprint footprint(const Kernel& kernel, const gpu::Dispatch& dispatch);
  // In any dispatch with pointers at those places in its arguments, so it is worked out once.
  bool may_follow_loaded_pointers(const Kernel& kernel, std::span<const uint32_t> pointers);

 private:
  struct Closure {
    uint64_t fingerprint = 0;
    std::vector<const Definition*> variables;
  };
  class Walk;

  void index();
  std::string_view bytes_at(uint64_t address, uint64_t size) const;
  uint64_t next_symbol_after(uint64_t address) const;
  uint64_t next_reference_after(uint64_t address);
  const Closure& closure_of(uint64_t address);
  gpu::KernelCode code_of(const Kernel& kernel);
  const std::optional<gpu::FlowGraph>& graph_of(const Kernel& kernel);

  std::string bytes_;
  CodeObject object_;
  std::string processor_;

  bool is_indexed_ = false;
  std::vector<Definition> definitions_;
  AddressMap<const Definition*> by_address_;
  std::map<std::string_view, const Definition*> by_name_;
  std::optional<std::vector<uint64_t>> referenced_;  // by any code, in rising order

  std::map<uint64_t, Closure> closures_;
  std::map<uint64_t, std::optional<gpu::FlowGraph>> graphs_;  // by kernel
  std::map<uint64_t, std::vector<gpu::Use>> uses_;            // likewise
  std::map<uint64_t, std::vector<gpu::Use>> known_uses_;      // by a hash of the question
  std::map<uint64_t, gpu::Footprint> footprints_;             // likewise
  std::map<uint64_t, bool> followers_;
};

}  // namespace hsarr::code
