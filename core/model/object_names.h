// The names of objects, which hold from run to run: `gpu0.pool1`, `signal#7`, `alloc#3+0x40`.
//
// A name that `dump` prints can be written in a fault or a matcher, on the simulator and on real
// ROCr alike, so all three take their names from here. The machine's objects count from 0, in the
// runtime's order. What calls create counts from 1 for each noun, in the order of the calls.
#pragma once

#include <hsarr/api/catalog.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/base/address_map.h"
#include "core/model/locks.h"

namespace hsarr::model {

// The nouns for memory. A handle's noun is the name of its type.
constexpr std::string_view kAllocationNoun = "alloc";
constexpr std::string_view kLockNoun = "locked";
constexpr std::string_view kReservationNoun = "reservation";
constexpr std::string_view kCodeNoun = "code";

// Empty if the function creates no memory.
std::string_view noun_of_memory_from(const api::FunctionInfo& info);

std::string numbered_name(std::string_view noun, uint64_t number);
std::string name_within(const std::string& name, uint64_t offset);
std::string doorbell_name(const std::string& queue);
// `gpu0.pool1`, or with no whole `isa0`.
std::string part_name(std::string_view whole, api::Type type, size_t number);

class NameCounter {
 public:
  // The noun's characters must outlive the counter.
  uint64_t next_number(std::string_view noun);
  std::string next_name(std::string_view noun) { return numbered_name(noun, next_number(noun)); }

 private:
  std::vector<std::pair<std::string_view, uint64_t>> counts_;
};

struct NamedObject {
  api::Type type;
  api::Word handle;
  std::string name;
  // The agent of a cache or pool, the ISA of a wavefront, the executable or code object of a
  // symbol.
  api::Word parent = 0;
  uint64_t size = 0;   // of memory
  api::Word twin = 0;  // locked memory has a host and a device address
};

// Agents in the runtime's order, each followed by its caches, its pools and its new ISAs, and each
// ISA by its wavefronts. `call` reaches an open runtime, and is asked only what has no effect on
// it.
std::vector<NamedObject> list_machine_objects(
    const std::function<void(api::Function, std::initializer_list<api::Word>)>& call);

// The names of a runtime that keeps none: one that is real, or that a log describes.
class ObjectNames {
 public:
  // Numbers what a call that succeeded has created, and leaves it to the caller to add them.
  // `output` gives the bytes that the call wrote through a parameter, and `doorbell` that of the
  // nth queue that it made.
  std::vector<NamedObject> name_creations(
      const api::FunctionInfo& info, const api::Word* args,
      const std::function<std::string_view(size_t param)>& output,
      const std::function<api::Word(size_t nth, api::Word queue)>& doorbell);
  std::string next_name(std::string_view noun) { return counter_.next_name(noun); }

  void add(const NamedObject& object);
  // Memory loses its name, and so do the symbols of code. A handle keeps its own until it is
  // reused.
  void remove(api::Type type, api::Word handle);
  // For a runtime that has been opened again. The counts go on.
  void forget_memory() {
    memory_.clear();
    twins_.clear();
  }

  // Empty if the value is no known object.
  std::string name_of(api::Type type, api::Word value) const;

 private:
  NameCounter counter_;
  std::map<std::pair<api::Type, api::Word>, NamedObject> handles_;
  // One address can be locked many times. The oldest is first.
  AddressMap<std::vector<NamedObject>> memory_;
  Locks<api::Word> twins_;
};

// The queues that hsa_amd_queue_create wrote into an array of descriptions; 0 where it failed.
std::vector<api::Word> queues_in_descriptions(std::string_view descriptions);

// No call creates these: they are found in an executable or a code object.
constexpr bool is_part_of_code(api::Type type) {
  return type == api::Type::symbol || type == api::Type::code_symbol ||
         type == api::Type::loaded_code_object;
}

}  // namespace hsarr::model
