#include "mock_hsa/queries/topology.h"

#include <fmt/format.h>
#include <hsarr/api/process.h>
#include <sys/stat.h>

#include "core/machine/load.h"
#include "mock_hsa/setup.h"

namespace hsarr::mock {
namespace {

using MachinePointer = std::shared_ptr<const machine::Machine>;

// Reading a machine takes far longer than the rest of hsa_init, so the last one is kept. Guarded by
// the runtime's lock.
class MachineSource {
 public:
  void fix(MachinePointer machine) { fixed_ = std::move(machine); }

  MachinePointer whole() {
    if (fixed_) return fixed_;
    std::string name(variable("HSARR_MACHINE"));
    if (name.empty()) name = machine::kDefaultMachine;
    struct stat file {};
    stat(name.c_str(), &file);
    const std::string key = fmt::format("{} {} {}.{} {}", file.st_ino, file.st_size,
                                        file.st_mtim.tv_sec, file.st_mtim.tv_nsec, name);
    if (key != whole_key_) {
      try {
        whole_ = std::make_shared<machine::Machine>(machine::load_machine(name));
      } catch (const std::exception& error) {
        report_and_exit(kExitTrouble, error.what());
      }
      whole_key_ = key;
      visible_.reset();
    }
    return whole_;
  }

  MachinePointer visible() {
    MachinePointer all = whole();
    const char* filter = std::getenv("ROCR_VISIBLE_DEVICES");
    if (fixed_ || !filter) return all;
    if (!visible_ || visible_key_ != filter) {
      visible_ = std::make_shared<machine::Machine>(machine::visible_part(*all, filter));
      visible_key_ = filter;
    }
    return visible_;
  }

 private:
  MachinePointer fixed_, whole_, visible_;
  std::string whole_key_, visible_key_;
};

template <class T>
T& add_part(Objects& objects, const std::string& name) {
  return objects.add(std::make_unique<T>(), {.name = name, .internal = true});
}

template <class T>
uint64_t handle_at(const std::vector<T*>& objects, std::string_view index_bytes) {
  const auto index = api::load<uint64_t>(index_bytes);
  return index < objects.size() ? objects[index]->handle() : 0;
}

}  // namespace

void use_machine(MachinePointer machine) {
  const Locked runtime(kOpenOrNot);
  immortal<MachineSource>().fix(std::move(machine));
}

MachinePointer current_machine() {
  const Locked runtime(kOpenOrNot);
  return immortal<MachineSource>().whole();
}

Topology::Topology(Runtime& runtime)
    : objects_(runtime.objects), machine_(immortal<MachineSource>().visible()) {
  for (const machine::Isa& isa : machine_->isas) register_isa(isa);
  for (const machine::Agent& description : machine_->agents) {
    const std::string agent_name = machine::agent_name(*machine_, agents_.size());
    auto& agent = add_part<Agent>(objects_, agent_name);
    agent.description = &description;
    agent.index = agents_.size();
    agent.device = description.device();
    for (const machine::Attributes& attributes : description.caches) {
      auto& cache = add_part<Cache>(
          objects_, model::part_name(agent_name, api::Type::cache, agent.caches.size()));
      cache.attributes = &attributes;
      agent.caches.push_back(cache.as<hsa_cache_t>());
    }
    for (const machine::Pool& described : description.pools) {
      auto& pool = add_part<Pool>(
          objects_, model::part_name(agent_name, api::Type::pool, agent.pools.size()));
      pool.description = &described;
      pool.owner = &agent;
      agent.pools.push_back(&pool);
    }
    for (const uint32_t isa : description.isas) agent.isas.push_back(isas_.at(isa));
    agents_.push_back(&agent);
  }
  for (Agent* agent : agents_) {
    for (const machine::PoolIndex region : agent->description->regions) {
      agent->regions.push_back(agents_.at(region.agent)->pools.at(region.pool));
    }
  }
}

Isa& Topology::register_isa(const machine::Isa& description) {
  auto& isa = add_part<Isa>(objects_, model::part_name({}, api::Type::isa, isas_.size()));
  isa.attributes = &description.attributes;
  for (const machine::Attributes& attributes : description.wavefronts) {
    auto& wavefront = add_part<Wavefront>(
        objects_, model::part_name(isa.name(), api::Type::wavefront, isa.wavefronts.size()));
    wavefront.attributes = &attributes;
    isa.wavefronts.push_back(wavefront.as<hsa_wavefront_t>());
  }
  return *isas_.emplace_back(&isa);
}

Isa& Topology::add_isa(machine::Isa description) {
  return register_isa(foreign_isas_.emplace_back(std::move(description)));
}

Agent& get_gpu(Runtime& runtime, hsa_agent_t handle) {
  auto& agent = runtime.objects.get<Agent>(handle);
  if (!agent.is_gpu()) refuse(HSA_STATUS_ERROR_INVALID_AGENT, agent.name() + " is no GPU");
  return agent;
}

Pool& get_region(Runtime& runtime, hsa_region_t handle) {
  try {
    return runtime.objects.get<Pool>(handle);
  } catch (Refusal& refusal) {
    refusal.status = HSA_STATUS_ERROR_INVALID_REGION;
    throw;
  }
}

hsa_status_t answer(Runtime& runtime, api::Domain domain, const machine::Attributes& attributes,
                    uint32_t attribute, void* value) {
  require(value, "the buffer for the value is null");
  const api::AttributeInfo* asked = api::find_attribute(domain, attribute);
  if (!asked) {
    refuse(HSA_STATUS_ERROR_INVALID_ARGUMENT, fmt::format("{:#x} is no attribute", attribute));
  }
  // Probing for an attribute that only some machines have is no misuse.
  const machine::Answer* known = attributes.find(attribute);
  if (!known) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  if (known->status != HSA_STATUS_SUCCESS) return known->status;

  const auto write = [&](const auto& translated) {
    api::write_attribute(*asked, std::string(api::bytes_of(translated)), value);
  };
  if (asked->type == api::Type::isa) {
    write(handle_at(runtime.part<Topology>().isas(), known->value));
  } else if (asked->type == api::Type::agent) {
    write(handle_at(runtime.part<Topology>().agents(), known->value));
  } else if (asked->type == api::Type::address) {
    // Programs write to the HDP flush registers, and nothing reads them.
    static uint32_t memory_flush = 0;
    static uint32_t register_flush = 0;
    const auto present = api::load<std::array<uint64_t, 2>>(known->value);
    write(std::array{present[0] ? &memory_flush : nullptr, present[1] ? &register_flush : nullptr});
  } else {
    api::write_attribute(*asked, known->value, value);
  }
  return HSA_STATUS_SUCCESS;
}

}  // namespace hsarr::mock
