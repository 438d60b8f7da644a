#include "core/model/object_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/api/args.h"
#include "core/machine/machine.h"

namespace hsarr::model {

using api::Function;
using api::Type;
using api::Word;

std::string_view noun_of_memory_from(const api::FunctionInfo& info) {
  const auto created = info.find_param(api::Role::creates);
  if (!created || info.params()[*created].type != Type::address) return {};
  if (info.does(api::Effect::reserves_addresses)) return kReservationNoun;
  return info.does(api::Effect::claims_memory) ? kLockNoun : kAllocationNoun;
}

std::string numbered_name(std::string_view noun, uint64_t number) {
  return fmt::format("{}#{}", noun, number);
}

std::string name_within(const std::string& name, uint64_t offset) {
  return offset == 0 ? name : fmt::format("{}+{:#x}", name, offset);
}

std::string doorbell_name(const std::string& queue) { return queue + ".doorbell"; }

std::string part_name(std::string_view whole, Type type, size_t number) {
  return fmt::format("{}{}{}{}", whole, whole.empty() ? "" : ".", api::info(type).name, number);
}

uint64_t NameCounter::next_number(std::string_view noun) {
  for (auto& [known, count] : counts_) {
    if (known == noun) return ++count;
  }
  return counts_.emplace_back(noun, 1).second;
}

std::vector<NamedObject> list_machine_objects(
    const std::function<void(Function, std::initializer_list<Word>)>& call) {
  // A struct that holds one handle is passed exactly as the handle is.
  const Word collect = api::to_word(+[](Word handle, void* handles) {
    static_cast<std::vector<Word>*>(handles)->push_back(handle);
    return HSA_STATUS_SUCCESS;
  });
  const auto parts_of = [&](Word whole, Function iterate) {
    std::vector<Word> handles;
    call(iterate, {whole, collect, api::to_word(&handles)});
    return handles;
  };
  std::vector<NamedObject> objects;
  const auto add_parts = [&](const NamedObject& whole, Function iterate, Type type) {
    size_t number = 0;
    for (const Word handle : parts_of(whole.handle, iterate)) {
      objects.push_back({type, handle, part_name(whole.name, type, number++), whole.handle});
    }
  };

  std::vector<Word> agents;
  call(Function::hsa_iterate_agents, {collect, api::to_word(&agents)});
  std::map<hsa_device_type_t, size_t> agents_of_kind;
  std::set<Word> isas;
  for (const Word handle : agents) {
    hsa_device_type_t device{};
    call(Function::hsa_agent_get_info, {handle, HSA_AGENT_INFO_DEVICE, api::to_word(&device)});
    const NamedObject agent{Type::agent, handle,
                            machine::agent_name(device, agents_of_kind[device]++)};
    objects.push_back(agent);
    add_parts(agent, Function::hsa_agent_iterate_caches, Type::cache);
    add_parts(agent, Function::hsa_amd_agent_iterate_memory_pools, Type::pool);
    for (const Word isa_handle : parts_of(handle, Function::hsa_agent_iterate_isas)) {
      if (!isas.insert(isa_handle).second) continue;
      const NamedObject isa{Type::isa, isa_handle, part_name({}, Type::isa, isas.size() - 1)};
      objects.push_back(isa);
      add_parts(isa, Function::hsa_isa_iterate_wavefronts, Type::wavefront);
    }
  }
  return objects;
}

std::vector<Word> queues_in_descriptions(std::string_view descriptions) {
  const api::TypeInfo& layout = api::info(Type::queue_description);
  const size_t offset = std::ranges::find(layout.fields, "queue", &api::Field::name)->offset;
  std::vector<Word> queues;
  for (; descriptions.size() >= layout.size; descriptions.remove_prefix(layout.size)) {
    queues.push_back(api::load<Word>(descriptions.substr(offset)));
  }
  return queues;
}

std::vector<NamedObject> ObjectNames::name_creations(
    const api::FunctionInfo& info, const Word* args,
    const std::function<std::string_view(size_t)>& output,
    const std::function<Word(size_t, Word)>& doorbell) {
  std::vector<NamedObject> made;
  size_t queues = 0;
  const auto add_handle = [&](Type type, Word handle) {
    if (handle == 0) return;
    const std::string name = next_name(api::info(type).name);
    made.push_back(
        {type, handle, name, is_part_of_code(type) ? api::Args(info, args).subject() : 0});
    // A soft queue's doorbell is the program's own signal, and keeps that name.
    if (type != Type::queue || info.find_param("doorbell_signal")) return;
    if (const Word signal = doorbell(queues++, handle)) {
      made.push_back({Type::signal, signal, doorbell_name(name)});
    }
  };
  const auto add_memory = [&](Word address, size_t size_param) {
    if (address == 0) return;
    const Word size = info.params()[size_param].is_input() ? args[size_param]
                                                           : api::load<Word>(output(size_param));
    const std::string name = next_name(noun_of_memory_from(info));
    made.push_back({Type::address, address, name, 0, size});
    const std::optional<size_t> host = info.find_param("host_ptr");
    if (host && args[*host] != address)
      made.push_back({Type::address, args[*host], name, 0, size, address});
  };

  for (size_t i = 0; i < info.params().size(); ++i) {
    const api::Param& param = info.params()[i];
    if (param.type == Type::queue_description) {
      for (const Word queue : queues_in_descriptions(output(i))) add_handle(Type::queue, queue);
    } else if (param.role == api::Role::creates && param.type == Type::address) {
      add_memory(api::load<Word>(output(i)), param.related);
    } else if (param.role == api::Role::creates) {
      add_handle(param.type, api::load<Word>(output(i)));
    }
  }
  return made;
}

void ObjectNames::add(const NamedObject& object) {
  if (object.twin != 0) twins_.add(object.handle, object.twin);
  if (object.type != Type::address) {
    handles_.insert_or_assign({object.type, object.handle}, object);
  } else if (auto* range = memory_.starting_at(object.handle)) {
    range->value.push_back(object);
    range->size = object.size;
  } else {
    memory_.insert(object.handle, object.size, {object});
  }
}

void ObjectNames::remove(Type type, Word handle) {
  if (type == Type::executable || type == Type::code_object) {
    std::erase_if(handles_, [&](const auto& entry) { return entry.second.parent == handle; });
  }
  auto* range = type == Type::address ? memory_.starting_at(handle) : nullptr;
  if (!range) return;
  std::vector<NamedObject>& names = range->value;
  const bool has_twin = names.front().twin != 0;
  names.erase(names.begin());
  if (names.empty()) memory_.erase(handle);
  if (!has_twin) return;
  for (const Word twin : twins_.unlock(handle)) remove(type, twin);
}

std::string ObjectNames::name_of(Type type, Word value) const {
  if (type == Type::address) {
    const auto* range = memory_.holding(value);
    return range ? name_within(range->value.back().name, value - range->base) : "";
  }
  const auto found = handles_.find({type, value});
  return found == handles_.end() ? "" : found->second.name;
}

}  // namespace hsarr::model
