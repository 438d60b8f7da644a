#pragma once

#include <gmock/gmock.h>

#include <stdexcept>

#include "core/machine/load.h"
#include "core/machine/numbers.h"
#include "tests/support/process.h"

namespace hsarr::machine {

inline std::string fixture(const std::string& name) {
  return test::source_path("fixtures/machines/" + name);
}

// The message with which a function refuses, or "accepted".
template <class Function>
std::string refusal(const Function& function) {
  try {
    function();
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "accepted";
}

inline std::string refusal_of(const std::string& text) {
  return refusal([&] { parse_machine(text, "test"); });
}

inline std::string replaced(std::string text, const std::string& old, const std::string& with) {
  const size_t at = text.find(old);
  EXPECT_NE(at, std::string::npos) << old;
  return text.replace(at, old.size(), with);
}

inline uint64_t number(const Attributes& object, uint32_t attribute) {
  return object.get<uint64_t>(attribute);
}

}  // namespace hsarr::machine
