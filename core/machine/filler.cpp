#include "core/machine/filler.h"

namespace hsarr::machine {

void Filler::numbers(uint32_t attribute, std::initializer_list<uint64_t> values) const {
  const api::AttributeInfo& info = *api::find_attribute(domain_, attribute);
  std::string packed;
  for (const uint64_t& value : values) {
    packed += api::bytes_of(value).substr(0, api::info(info.type).size);
  }
  packed.resize(info.size());
  bytes(attribute, packed);
}

void Filler::zeros(std::initializer_list<uint32_t> attributes) const {
  for (const uint32_t attribute : attributes) numbers(attribute, {});
}

void Filler::bytes(uint32_t attribute, std::string_view value) const {
  const auto [place, added] = object_.answers.try_emplace(attribute);
  if (added) place->second = {HSA_STATUS_SUCCESS, std::string(value), origin_ == Origin::defaulted};
}

}  // namespace hsarr::machine
