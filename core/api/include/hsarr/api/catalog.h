// The HSA API as data.
//
// Each function is one entry of functions.def, which says what every parameter is for. Recording,
// printing and matching are ordinary code over these entries, working on arguments packed into
// words (thunks.h). The catalog knows every function of every supported ROCm, whatever the build's
// headers have; release.h says which release has which. The callbacks that the runtime makes are
// entries too (callbacks.def).
#pragma once

#include <hsarr/api/attributes.h>
#include <hsarr/api/types.h>

#include <array>

namespace hsarr::api {

enum class Function : uint16_t {
#define HSARR_FUNCTION(name, ...) name,
#define HSARR_CALLBACK(name, ...) name,
#include <hsarr/api/functions.def>
// After the functions.
#include <hsarr/api/callbacks.def>
#undef HSARR_FUNCTION
#undef HSARR_CALLBACK
  count
};
constexpr size_t kFunctionCount = static_cast<size_t>(Function::count);
constexpr size_t kMaxParams = 10;

constexpr size_t index_of(Function function) { return static_cast<size_t>(function); }

// The first six are in the order of HsaApiTable's pointers.
enum class Table : uint8_t { core, amd, finalizer, image, tools, pc_sampling, loader, callback };

// Who knows a call's outcome when a log is replayed.
enum class Kind : uint8_t {
  query,           // the log; failing that, the machine's description
  hardware_query,  // the log alone
  action,          // the simulator carries it out, unless the log says that it failed
  live,            // the simulator alone: the outcome depends on timing or on simulated objects
};

// What a function does, beyond what its parameters say. Code asks this, and never looks at names.
enum class Effect : uint8_t {
  polls_signal,       // loads its value
  waits,              // for signals
  changes_signal,     // stores to it, or does arithmetic on it
  adds,               // that change adds `value`
  subtracts,          // that change subtracts `value`
  rings,              // that change rings the doorbell, if the signal is one
  polls_read_index,   // of a queue
  polls_write_index,  // of a queue
  reserves_slots,     // moves a queue's write index on, and returns the old one
  makes_queue,
  ends_queue,
  allocates,           // memory or address space that devices can be pointed at
  reserves_addresses,  // what it allocates is address space for virtual memory
  frees,
  claims_memory,  // says that a range is the program's ordinary memory
  loads_code,
  copies,          // queues copies, which end with a signal
  copies_at_once,  // copies or fills before it returns
  iterates,        // returns what its callback returned
  joins_runtime,   // may wait for the runtime's own threads
  tells_time,      // gives the times of work
  varies,          // timing decides its answer, or how often it is called
};

enum class Role : uint8_t {
  in,
  out,
  in_out,
  creates,    // an output that is a new object
  destroys,   // an input whose life ends
  callback,   // a function of the caller's
  user_data,  // passed through to that callback
};

// How a parameter's word leads to its data. `related` is the index of another parameter.
enum class Extent : uint8_t {
  value,               // the word is the data
  one,                 // points at one element; may be null
  one_if_true,         // the same, but written only if the boolean behind `related` is true
  counted,             // points at `related` elements
  bit_counted,         // points at `related` bits
  counted_by_pointer,  // points at as many elements as the number behind `related`
  group_sized,         // points at one element for each signal in the group `related`
  self_sized,          // points at a struct that begins with its own size
  text,                // points at a C string; may be null
  text_pointer,        // receives a pointer to a C string
  attribute,           // receives the value of attribute `related`
  accessor_count,      // hsa_amd_pointer_info's number of agents
  accessor_list,       // receives a pointer to those agents
  code,                // points at a code object of `related` bytes
  code_pointer,        // receives a pointer to a code object, whose size is behind `related`
  code_file,           // a descriptor of a file that holds a code object
  function_table,      // receives an extension's function pointers
};

struct Param {
  std::string_view name;
  Role role = Role::in;
  Type type = Type::none;
  Extent extent = Extent::value;
  uint8_t related = 0;  // for memory that is created, its size
  Function callback = Function::count;

  bool is_input() const { return role != Role::out && role != Role::creates; }
  bool is_output() const { return !is_input() || role == Role::in_out; }
};

struct FunctionInfo {
  std::string_view name;
  Table table = Table::core;
  Kind kind = Kind::live;
  Type result = Type::none;
  Domain domain = Domain::none;  // of the parameter whose type is `attribute`
  uint8_t param_count = 0;
  std::array<Param, kMaxParams> param_storage;
  uint32_t effects = 0;  // a bit for each Effect

  std::span<const Param> params() const { return {param_storage.data(), param_count}; }
  // Whether it has any of these effects.
  template <class... Effects>
  constexpr bool does(Effects... any) const {
    return (effects & ((1U << static_cast<unsigned>(any)) | ...)) != 0;
  }
  std::optional<size_t> find_param(std::string_view param_name) const;
  std::optional<size_t> find_param(Role role) const;

  // Whether a call that gave this result did its job and filled its outputs.
  bool succeeded(Word call_result) const;
};

const FunctionInfo& info(Function function);
std::optional<Function> find_function(std::string_view name);

}  // namespace hsarr::api
