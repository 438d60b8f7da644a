// A machine, as HSA describes it: a tree of objects, each with the answers to its attributes.
//
// Keeping answers by attribute number, and not as named members, lets one mechanism serve the
// snapshot in a log, the machine file and the simulator's get_info functions. A new attribute costs
// one line of attributes.def.
#pragma once

#include <hsarr/api/attributes.h>
#include <hsarr/api/hsa.h>

#include <map>
#include <string>
#include <vector>

namespace hsarr::machine {

// What the runtime says when asked for one attribute.
//
// `value` is as attributes.h defines it, and may be shorter than the attribute's size where ROCr
// writes less. What only holds within one process is replaced: a handle (an agent's ISA, its
// nearest CPU) by a 64-bit index into Machine::isas or Machine::agents, or kNoObject if it is null;
// an address (the HDP flush registers) by 1, or 0 if it is null. The current time is not kept.
struct Answer {
  hsa_status_t status = HSA_STATUS_SUCCESS;
  std::string value;
  bool defaulted = false;  // the machine's source did not say, and hsarr chose

  bool operator==(const Answer&) const = default;
};
constexpr uint64_t kNoObject = UINT64_MAX;

// One object's answers, by attribute number.
struct Attributes {
  std::map<uint32_t, Answer> answers;

  // Null if the machine does not say. An answer that is found may be a failure.
  const Answer* find(uint32_t attribute) const;

  // The value of a successful answer, and otherwise zero or empty.
  std::string_view text(uint32_t attribute) const;
  template <class T>
  T get(uint32_t attribute) const {
    return api::load<T>(text(attribute));
  }

  void set_text(uint32_t attribute, std::string_view value);
  template <class T>
  void set(uint32_t attribute, const T& value) {
    set_text(attribute, api::bytes_of(value));
  }

  bool operator==(const Attributes&) const = default;
};

struct Isa {
  Attributes attributes;
  std::vector<Attributes> wavefronts;

  bool operator==(const Isa&) const = default;
};

struct Pool {
  Attributes attributes;
  Attributes as_region;            // a pool and its region are one object
  std::vector<Attributes> access;  // Domain::agent_pool, for each of Machine::agents

  bool operator==(const Pool&) const = default;
};

struct PoolIndex {
  uint32_t agent = 0;
  uint32_t pool = 0;

  bool operator==(const PoolIndex&) const = default;
};

// Every list is in the order in which the runtime iterates it.
struct Agent {
  Attributes attributes;
  std::vector<Attributes> caches;
  std::vector<Pool> pools;
  std::vector<PoolIndex> regions;  // includes other agents' pools
  std::vector<uint32_t> isas;      // into Machine::isas

  hsa_device_type_t device() const {
    return attributes.get<hsa_device_type_t>(HSA_AGENT_INFO_DEVICE);
  }
  bool operator==(const Agent&) const = default;
};

struct Machine {
  std::string name;
  std::string driver_version;  // of the amdgpu module; empty if it reports none
  Attributes system;
  std::vector<Agent> agents;
  std::vector<Isa> isas;  // GPUs of one kind share theirs

  bool operator==(const Machine&) const = default;
};

// Stable names: agents are numbered by kind (`cpu0`, `gpu1`, `dsp0`), and their parts follow a dot
// (`gpu1.pool0`, `gpu1.cache2`). ISAs are `isa0`, with `isa0.wavefront0`.
std::string agent_name(hsa_device_type_t device, size_t number_among_its_kind);
std::string agent_name(const Machine& machine, size_t agent);

}  // namespace hsarr::machine
