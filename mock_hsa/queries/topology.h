// The machine's parts as objects with handles. They live as long as the runtime.
#pragma once

#include "core/machine/machine.h"
#include "mock_hsa/runtime/runtime.h"

namespace hsarr::mock {

struct Agent;

// A memory pool, and the region that shares its handle.
struct Pool : Object {
  static constexpr ObjectKind kKind{
      api::Type::pool, "pool", static_cast<hsa_status_t>(HSA_STATUS_ERROR_INVALID_MEMORY_POOL)};
  const machine::Pool* description = nullptr;
  Agent* owner = nullptr;
};

struct Cache : Object {
  static constexpr ObjectKind kKind{api::Type::cache, "cache", HSA_STATUS_ERROR_INVALID_CACHE};
  const machine::Attributes* attributes = nullptr;
};

struct Wavefront : Object {
  static constexpr ObjectKind kKind{api::Type::wavefront, "wavefront",
                                    HSA_STATUS_ERROR_INVALID_WAVEFRONT};
  const machine::Attributes* attributes = nullptr;
};

struct Isa : Object {
  static constexpr ObjectKind kKind{api::Type::isa, "isa", HSA_STATUS_ERROR_INVALID_ISA};
  // `amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-`
  std::string_view target() const { return attributes->text(HSA_ISA_INFO_NAME); }

  const machine::Attributes* attributes = nullptr;
  std::vector<hsa_wavefront_t> wavefronts;
};

struct Agent : Object {
  static constexpr ObjectKind kKind{api::Type::agent, "agent", HSA_STATUS_ERROR_INVALID_AGENT};
  bool is_gpu() const { return device == HSA_DEVICE_TYPE_GPU; }
  template <class T>
  T attribute(uint32_t number) const {
    return description->attributes.get<T>(number);
  }

  const machine::Agent* description = nullptr;
  size_t index = 0;  // into Machine::agents, and so into machine::Pool::access
  hsa_device_type_t device = HSA_DEVICE_TYPE_CPU;
  std::vector<Pool*> pools;
  std::vector<Pool*> regions;
  std::vector<Isa*> isas;
  std::vector<hsa_cache_t> caches;

  uint64_t allocated_bytes = 0;  // of its own memory; HSA_AMD_AGENT_INFO_MEMORY_AVAIL falls by this
  std::optional<hsa_amd_coherency_type_t> coherency;  // once set
};

class Topology : public Part {
 public:
  explicit Topology(Runtime& runtime);

  const machine::Machine& machine() const { return *machine_; }  // without any hidden GPUs
  const std::vector<Agent*>& agents() const { return agents_; }
  const std::vector<Isa*>& isas() const { return isas_; }  // the machine's own come first

  // Adds an ISA that no agent has.
  Isa& add_isa(machine::Isa description);

 private:
  Isa& register_isa(const machine::Isa& description);

  Objects& objects_;
  std::shared_ptr<const machine::Machine> machine_;
  std::vector<Agent*> agents_;
  std::vector<Isa*> isas_;
  std::deque<machine::Isa> foreign_isas_;
};

// Refuses any other kind of agent with INVALID_AGENT.
Agent& get_gpu(Runtime& runtime, hsa_agent_t handle);
// Refuses a bad handle with INVALID_REGION, where `objects.get<Pool>` has INVALID_MEMORY_POOL.
Pool& get_region(Runtime& runtime, hsa_region_t handle);

// The ISA of a full target name, whether or not the machine has it. Null if there is no such ISA.
Isa* isa_named(Runtime& runtime, std::string_view target);
// Whether code for the first full target name runs on the second.
bool isa_compatible(std::string_view code_target, std::string_view agent_target);

// A whole get_info function over the machine's answers. Handles are translated.
hsa_status_t answer(Runtime& runtime, api::Domain domain, const machine::Attributes& attributes,
                    uint32_t attribute, void* value);

}  // namespace hsarr::mock
