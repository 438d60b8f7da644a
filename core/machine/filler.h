// Writes answers where an object has none yet, in the sizes that attributes.def gives.
#pragma once

#include <initializer_list>

#include "core/machine/numbers.h"

namespace hsarr::machine {

enum class Origin : uint8_t { given, defaulted };

class Filler {
 public:
  Filler(Attributes& object, api::Domain domain, Origin origin = Origin::defaulted)
      : object_(object), domain_(domain), origin_(origin) {}

  void number(uint32_t attribute, uint64_t value) const { numbers(attribute, {value}); }
  // Elements past the end of the list are zero.
  void numbers(uint32_t attribute, std::initializer_list<uint64_t> values) const;
  void zeros(std::initializer_list<uint32_t> attributes) const;
  void bytes(uint32_t attribute, std::string_view value) const;

 private:
  Attributes& object_;
  api::Domain domain_;
  Origin origin_;
};

}  // namespace hsarr::machine
