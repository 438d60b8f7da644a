// Executables and the code in them.
//
// Loading is real: a code object's segments are copied into the agent's memory and relocated, so
// tools can read kernel descriptors and programs can use variables.
#pragma once

#include <link.h>

#include <map>

#include "core/code/code_object.h"
#include "mock_hsa/device/task.h"
#include "mock_hsa/memory/memory.h"

namespace hsarr::mock {

// The bytes of a code object. As in ROCr, memory that a program hands over is not copied.
struct Source {
  std::string_view bytes;
  std::string uri;
  std::shared_ptr<const std::string> owner;  // of bytes that were read from a file
};

struct Reader : Object {
  static constexpr ObjectKind kKind{api::Type::reader, "reader",
                                    HSA_STATUS_ERROR_INVALID_CODE_OBJECT_READER};
  Source source;
};

// What the executable's and the code object's symbol queries share.
struct SymbolFacts {
  code::Symbol symbol;
  const code::Kernel* kernel = nullptr;

  // False if it has no such attribute.
  bool answer(uint32_t attribute, void* value) const;

  hsa_variable_allocation_t allocation = HSA_VARIABLE_ALLOCATION_PROGRAM;
  hsa_variable_segment_t segment = HSA_VARIABLE_SEGMENT_GLOBAL;
};

struct Symbol : Object {
  static constexpr ObjectKind kKind{api::Type::symbol, "symbol",
                                    HSA_STATUS_ERROR_INVALID_EXECUTABLE_SYMBOL};
  SymbolFacts facts;
  hsa_agent_t agent{};  // null for a symbol of the whole program
  uint64_t address = 0;
};

class Loader;
struct Executable;

struct LoadedCode : Object {
  static constexpr ObjectKind kKind{api::Type::loaded_code_object, "loaded_code_object",
                                    HSA_STATUS_ERROR_INVALID_CODE_OBJECT};
  explicit LoadedCode(Loader& owner) : loader(owner) {}
  ~LoadedCode() override;

  Loader& loader;
  hsa_executable_t executable{};
  hsa_agent_t agent{};
  Source source;
  code::CodeObject contents;
  uint64_t base = 0;
  link_map for_debugger{};
};

struct Executable : Object {
  static constexpr ObjectKind kKind{api::Type::executable, "executable",
                                    HSA_STATUS_ERROR_INVALID_EXECUTABLE};
  void require_unfrozen() const {
    require(state != HSA_EXECUTABLE_STATE_FROZEN, "the executable is frozen",
            HSA_STATUS_ERROR_FROZEN_EXECUTABLE);
  }
  Symbol* find(hsa_agent_t agent, const std::string& symbol_name) const;
  // Refuses a name that the agent already has.
  Symbol& define(Runtime& runtime, hsa_agent_t agent, SymbolFacts facts, uint64_t address);

  hsa_profile_t profile = HSA_PROFILE_BASE;
  hsa_default_float_rounding_mode_t rounding = HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT;
  hsa_executable_state_t state = HSA_EXECUTABLE_STATE_UNFROZEN;
  std::vector<LoadedCode*> loaded;
  std::map<std::pair<uint64_t, std::string>, Symbol*> symbols;  // by agent and name
};

// Gives a dispatch what its kernel does: a host version, the interpreter, or nothing.
void add_kernel_effects(Task& task, Runtime& runtime, const DispatchedKernel& dispatch);
// False if it is not one of HIP's own kernels that has a host version.
bool add_builtin_effects(Task& task, Runtime& runtime, const Agent& gpu,
                         const hsa_kernel_dispatch_packet_t& packet);

class Loader : public Part {
 public:
  explicit Loader(Runtime& runtime) : runtime_(runtime) {}

  // Leaves the executable as it was unless it succeeds.
  hsa_status_t load(Executable& executable, hsa_agent_t agent, const Source& source,
                    hsa_loaded_code_object_t* result);
  void freeze(Executable& executable);
  void destroy(Executable& executable);

  // Null if there is none.
  const LoadedCode* code_at(uint64_t address) const;
  const code::Kernel* kernel_at(uint64_t address) const;

 private:
  friend LoadedCode;
  void list_for_debugger(link_map& entry);
  void unlist_for_debugger(link_map& entry);

  Runtime& runtime_;
  AddressMap<LoadedCode*> code_;
  std::unordered_map<uint64_t, const code::Kernel*> kernels_;
  link_map* last_listed_ = nullptr;
};

// Refuses bytes that are no code object, and says why on standard error.
code::CodeObject read_code_object(std::string_view bytes);

inline std::string qualified_name(const char* module, const char* name) {
  return module && *module ? std::string(module) + "::" + name : name;
}

// Fills the buffer of a get_info function.
template <class T>
bool put(void* buffer, const T& value) {
  std::memcpy(buffer, &value, sizeof value);
  return true;
}
inline bool put_text(void* buffer, std::string_view text) {
  text.copy(static_cast<char*>(buffer), text.size());
  return true;
}

// Programs probe for attributes, so the lack of one is no misuse.
inline hsa_status_t status_of_query(bool answered) {
  return answered ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

}  // namespace hsarr::mock
