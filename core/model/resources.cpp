#include "core/model/resources.h"

#include <hsarr/api/value.h>

#include "core/api/args.h"

namespace hsarr::model {

std::optional<size_t> Resources::param_of(const api::FunctionInfo& function) {
  for (const api::Role role : {api::Role::creates, api::Role::destroys}) {
    const std::optional<size_t> param = function.find_param(role);
    const api::Type type = param ? function.params()[*param].type : api::Type::none;
    if (type == api::Type::image || type == api::Type::sampler) return param;
  }
  return std::nullopt;
}

size_t Resources::descriptor_of(const api::FunctionInfo& function) {
  const std::optional<size_t> image = function.find_param("image_descriptor");
  return image ? *image : api::position_of(function, "sampler_descriptor");
}

void Resources::add(const api::FunctionInfo& function, const api::Word* args, api::Word handle,
                    std::string_view descriptor) {
  const api::Type type = function.params()[*param_of(function)].type;
  const api::Type layout = function.params()[descriptor_of(function)].type;
  const api::Args named(function, args);
  const std::string name = names_.next_name(api::info(type).name);
  const bool is_described = api::info(layout).category == api::Category::structure;
  all_[handle] = {name, is_described ? api::to_text(api::decode(layout, descriptor)) : name,
                  named.has("image_data") ? named["image_data"] : 0};
}

const Resource* Resources::find(api::Word handle) const {
  const auto found = all_.find(handle);
  return found == all_.end() ? nullptr : &found->second;
}

std::map<uint32_t, Resource> Resources::named_in(std::string_view arguments) const {
  std::map<uint32_t, Resource> named;
  for (uint32_t at = 0; !all_.empty() && at < arguments.size(); at += sizeof(api::Word)) {
    if (const Resource* found = find(api::load<api::Word>(arguments.substr(at))))
      named.emplace(at, *found);
  }
  return named;
}

}  // namespace hsarr::model
