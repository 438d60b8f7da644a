#include "recorder/snapshot/snapshot.h"

#include <algorithm>

#include "core/model/object_names.h"

namespace hsarr::recorder {
namespace {

using api::Function;
using api::Type;
using api::Word;
using interpose::FunctionTable;
using machine::Answer;
using machine::Attributes;
using model::NamedObject;

class Snapshot {
 public:
  explicit Snapshot(const FunctionTable& runtime)
      : runtime_(runtime), objects_(runtime.machine_objects()) {}

  machine::Machine take() const {
    machine::Machine machine;
    machine.system = ask_all(Function::hsa_system_get_info, {});
    machine.system.answers.erase(HSA_SYSTEM_INFO_TIMESTAMP);
    for (const Word agent : handles(Type::agent)) machine.agents.push_back(describe_agent(agent));
    for (const Word isa : handles(Type::isa)) {
      machine::Isa& described = machine.isas.emplace_back();
      described.attributes = ask_all(Function::hsa_isa_get_info_alt, {isa});
      for (const Word wavefront : handles(Type::wavefront, isa)) {
        described.wavefronts.push_back(ask_all(Function::hsa_wavefront_get_info, {wavefront}));
      }
    }
    return machine;
  }

 private:
  std::vector<Word> handles(Type type, Word parent = 0) const {
    std::vector<Word> found;
    for (const NamedObject& object : objects_) {
      if (object.type == type && object.parent == parent) found.push_back(object.handle);
    }
    return found;
  }

  uint64_t index_of(Word handle, Type type, Word parent = 0) const {
    const std::vector<Word> all = handles(type, parent);
    const auto found = std::find(all.begin(), all.end(), handle);
    return found == all.end() ? machine::kNoObject : found - all.begin();
  }

  machine::Agent describe_agent(Word agent) const {
    machine::Agent described{ask_all(Function::hsa_agent_get_info, {agent})};
    for (const Word cache : handles(Type::cache, agent)) {
      described.caches.push_back(ask_all(Function::hsa_cache_get_info, {cache}));
    }
    for (const Word pool : handles(Type::pool, agent)) {
      machine::Pool& added = described.pools.emplace_back();
      added.attributes = ask_all(Function::hsa_amd_memory_pool_get_info, {pool});
      added.as_region = ask_all(Function::hsa_region_get_info, {pool});
      for (const Word user : handles(Type::agent)) {
        added.access.push_back(ask_all(Function::hsa_amd_agent_memory_pool_get_info, {user, pool}));
      }
    }
    for (const Word region : runtime_.list(Function::hsa_agent_iterate_regions, agent)) {
      for (const NamedObject& pool : objects_) {
        if (pool.handle != region) continue;
        described.regions.push_back(
            {static_cast<uint32_t>(index_of(pool.parent, Type::agent)),
             static_cast<uint32_t>(index_of(region, Type::pool, pool.parent))});
      }
    }
    for (const Word isa : runtime_.list(Function::hsa_agent_iterate_isas, agent)) {
      described.isas.push_back(index_of(isa, Type::isa));
    }
    return described;
  }

  Attributes ask_all(Function function, std::initializer_list<Word> subjects) const {
    Attributes attributes;
    for (const api::AttributeInfo& attribute : api::attributes(api::info(function).domain)) {
      attributes.answers[attribute.number] = ask(function, subjects, attribute);
    }
    return attributes;
  }

  // Asks into zeros and into ones: a byte that is left as it was both times was not written.
  Answer ask(Function function, std::initializer_list<Word> subjects,
             const api::AttributeInfo& attribute) const {
    alignas(Word) std::array<std::array<char, 1024>, 2> buffers{};
    buffers[1].fill(-1);
    for (auto& buffer : buffers) {
      std::vector<Word> args = subjects;
      args.insert(args.end(), {attribute.number, api::to_word(buffer.data())});
      const Word status = api::invoke(function, runtime_[function], args.data());
      if (status != HSA_STATUS_SUCCESS) return {static_cast<hsa_status_t>(status)};
    }
    std::string value(api::read_attribute(attribute, buffers[0].data()));
    if (attribute.shape != api::Shape::elements) return {HSA_STATUS_SUCCESS, value};
    while (!value.empty() && value.back() == 0 && buffers[1][value.size() - 1] != 0)
      value.pop_back();
    return {HSA_STATUS_SUCCESS, portable(attribute.type, value)};
  }

  // Replaces what holds only in this process, as machine::Answer asks.
  std::string portable(Type type, std::string_view value) const {
    const api::Category category = api::info(type).category;
    if (category != api::Category::handle && category != api::Category::address) {
      return std::string(value);
    }
    std::string replaced;
    for (; value.size() >= sizeof(Word); value.remove_prefix(sizeof(Word))) {
      const Word word = api::load<Word>(value);
      replaced += api::bytes_of(type == Type::address ? Word{word != 0} : index_of(word, type));
    }
    return replaced;
  }

  const FunctionTable& runtime_;
  std::vector<NamedObject> objects_;
};

}  // namespace

machine::Machine take_snapshot(const FunctionTable& runtime) { return Snapshot(runtime).take(); }

}  // namespace hsarr::recorder
