// Reads what rocminfo prints, as people save and paste it, in two steps. The outline knows only
// headings and `label: value` lines, and ignores indentation, letter case and everything else. The
// second step gives the labels their meaning, and ignores those that it does not know.
#pragma once

#include <vector>

#include "core/machine/machine.h"

namespace hsarr::machine {

bool is_rocminfo(std::string_view text);
Machine from_rocminfo(std::string_view text, std::string_view name);

namespace rocminfo {

struct Field {
  size_t line;
  std::string label;  // in lower case. The x, y or z under a heading is `heading/x`.
  std::string value;
};

struct Section {
  size_t line = 0;
  std::string title;  // `Agent 2`, `Pool 1 of Agent 2`
  std::vector<Field> fields;
};

struct AgentOutline : Section {
  std::vector<Section> pools;
  std::vector<Section> isas;
};

struct Outline {
  std::string driver_version;
  Section system;
  std::vector<AgentOutline> agents;
};

Outline outline_of(std::string_view text);

[[noreturn]] void fail(size_t line, const std::string& message);

}  // namespace rocminfo
}  // namespace hsarr::machine
