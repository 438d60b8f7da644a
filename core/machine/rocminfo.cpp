#include "core/machine/rocminfo.h"

#include <fmt/format.h>

#include <cmath>

#include "core/base/text.h"
#include "core/machine/check.h"
#include "core/machine/complete.h"
#include "core/machine/rocminfo_labels.h"

namespace hsarr::machine {
namespace rocminfo {
namespace {

using api::Domain;

std::string_view newest_spelling(std::string_view names) { return take_until(names, '|'); }

// A label that comes twice is the sign of a cut that joined two sections.
const Field* find(const Section& section, std::string_view names, std::string_view suffix = "") {
  const Field* found = nullptr;
  while (!names.empty()) {
    const std::string_view name = take_until(names, '|');
    const std::string label = lower_case(name).append(suffix);
    for (const Field& field : section.fields) {
      if (field.label != label) continue;
      if (found) {
        fail(field.line,
             fmt::format(
                 "{} already has a '{}{}', on line {}. Part of the output is missing or repeated",
                 section.title, name, suffix, found->line));
      }
      found = &field;
    }
  }
  return found;
}

const Field& require(const Section& section, std::string_view names, std::string_view suffix = "") {
  if (const Field* field = find(section, names, suffix)) return *field;
  fail(section.line, fmt::format("{} has no '{}{}' line. Part of the output is missing",
                                 section.title, newest_spelling(names), suffix));
}

[[noreturn]] void refuse(const Field& field, const std::string& why) {
  fail(field.line, fmt::format("the {} {} {}", field.label, in_quotes(field.value), why));
}

uint64_t read_number(const Field& field, size_t bytes, uint64_t unit = 1) {
  std::string lower = lower_case(field.value);
  std::erase_if(lower, [](char letter) { return letter == ' ' || letter == '\t'; });
  std::string_view rest = lower;
  if (unit == kKiB && !rest.ends_with("kb")) refuse(field, "should be a number of KB");
  if (unit == kKiB) rest.remove_suffix(2);
  // Some 32-bit values are printed as signed.
  const bool negative = bytes == 4 && unit == 1 && rest.starts_with('-');
  rest.remove_prefix(negative ? 1 : 0);

  const std::optional<uint64_t> value = parse_number(take_until(rest, '('));
  if (!value) refuse(field, "should be a whole number");
  if (*value > largest_in(bytes) / unit || (negative && *value > uint64_t{1} << 31)) {
    refuse(field, "is too large");
  }
  if (rest.starts_with("0x") && parse_number(take_until(rest, ')')) != value) {
    refuse(field, "gives one number in decimal and another in hexadecimal");
  }
  return negative ? -*value & UINT32_MAX : *value * unit;
}

uint64_t read_choice(const Field& field, std::span<const Word> words) {
  std::string_view value = field.value;
  const std::string wanted = lower_case(trimmed(take_until(value, ';')));
  std::string known;
  for (const Word& word : words) {
    if (lower_case(word.text) == wanted) return word.value;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", word.text);
  }
  refuse(field, "is not one of " + known);
}

// Words that a later release adds are passed over.
uint64_t read_flags(const Field& field, std::span<const Word> words) {
  std::string rest = lower_case(field.value);
  uint64_t bits = 0;
  for (const Word& word : words) {
    const size_t at = rest.find(lower_case(word.text));
    if (at == std::string::npos) continue;
    bits |= word.value;
    rest.erase(at, word.text.size());
  }
  return bits;
}

uint64_t read_hertz(const Field& field) {
  double count = 0;
  const std::string_view value = field.value;
  const char* end = std::from_chars(value.begin(), value.end(), count).ptr;
  const bool sensible = count >= 1e-6 && count < 1e9;
  if (lower_case(trimmed({end, value.end()})) != "mhz" || !sensible) {
    refuse(field, "should be a frequency such as 1000.000000MHz");
  }
  return std::llround(count * 1e6);
}

void read_version(const Field& field, const Filler& fill, uint32_t attribute) {
  std::string_view minor = field.value;
  for (const std::string_view part : {take_until(minor, '.'), minor}) {
    const std::optional<uint64_t> value = parse_number(part);
    if (!value || *value > UINT16_MAX) refuse(field, "should be a version such as 1.14");
    fill.number(attribute++, *value);
  }
}

void read_label(const Section& section, const Field& field, const Label& label, Domain domain,
                Attributes& object) {
  const Filler fill(object, domain, Origin::given);
  const api::AttributeInfo& attribute = *api::find_attribute(domain, label.attribute);
  const size_t bytes = api::info(attribute.type).size;
  switch (label.form) {
    case text:
      if (field.value.size() <= longest_text(attribute)) {
        if (field.value.find('\0') != std::string::npos) refuse(field, "holds a NUL");
        fill.bytes(label.attribute, field.value);
      } else if (label.attribute != HSA_AMD_AGENT_INFO_UUID) {  // which people blank out with words
        refuse(field, fmt::format("is longer than {} bytes", longest_text(attribute)));
      }
      break;
    case number:
    case kib:
      fill.number(label.attribute, read_number(field, bytes, label.form == kib ? kKiB : 1));
      break;
    case megahertz:
      fill.number(label.attribute, read_hertz(field));
      break;
    case version:
      read_version(field, fill, label.attribute);
      break;
    case choice:
      fill.number(label.attribute, read_choice(field, label.words));
      break;
    case flags:
      fill.bytes(label.attribute,
                 api::bytes_of(read_flags(field, label.words)).substr(0, attribute.size()));
      break;
    case dimensions: {
      // The oldest releases print `Dim[0]` instead, with values that they misread.
      const auto axis = [&](const char* name) {
        return read_number(require(section, label.name, name), bytes);
      };
      if (find(section, label.name, "/x") || find(section, label.name, "/z")) {
        fill.numbers(label.attribute, {axis("/x"), axis("/y"), axis("/z")});
      }
      break;
    }
  }
}

Attributes read_section(const Section& section, std::span<const Label> labels, Domain domain) {
  Attributes object;
  for (const Label& label : labels) {
    const bool required =
        label.printed == always ||
        (label.printed == for_kernel_agents &&
         (object.get<uint32_t>(HSA_AGENT_INFO_FEATURE) & HSA_AGENT_FEATURE_KERNEL_DISPATCH));
    if (const Field* field = required ? &require(section, label.name) : find(section, label.name)) {
      read_label(section, *field, label, domain, object);
    }
  }
  return object;
}

Pool read_pool(const Section& section) {
  Pool pool{read_section(section, kPoolLabels, Domain::pool)};
  // A rocminfo that is older than its runtime prints no flag for this kind of pool.
  if (pool.attributes.get<uint32_t>(HSA_AMD_MEMORY_POOL_INFO_SEGMENT) == HSA_AMD_SEGMENT_GLOBAL &&
      pool.attributes.get<uint32_t>(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS) == 0) {
    pool.attributes.answers[HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS] = {
        HSA_STATUS_SUCCESS, std::string(api::bytes_of(kExtendedFineGrained)), true};
  }
  return pool;
}

uint32_t add_isa(Machine& machine, Section section) {
  int rounding_modes = 0;
  for (Field& field : section.fields) {
    if (field.label == "default rounding mode" && ++rounding_modes == 2)
      field.label = "base rounding mode";
  }
  Isa isa{read_section(section, kIsaLabels, Domain::isa)};
  // rocminfo prints the low half.
  if (isa.attributes.get<uint64_t>(HSA_ISA_INFO_GRID_MAX_SIZE) == UINT32_MAX) {
    isa.attributes.set<uint64_t>(HSA_ISA_INFO_GRID_MAX_SIZE, UINT64_MAX);
  }
  const size_t index =
      std::find(machine.isas.begin(), machine.isas.end(), isa) - machine.isas.begin();
  if (index == machine.isas.size()) machine.isas.push_back(std::move(isa));
  return index;
}

// Two lines of an agent repeat what others say.
void check_repetitions(const Section& section, const Attributes& agent) {
  const Field* features = find(section, "Features");
  if (features && read_flags(*features, kFeatures) != agent.get<uint32_t>(HSA_AGENT_INFO_FEATURE)) {
    refuse(*features, fmt::format("contradict line {}", require(section, "Feature").line));
  }
  const uint32_t product = agent.get<uint32_t>(HSA_AGENT_INFO_WAVEFRONT_SIZE) *
                           agent.get<uint32_t>(HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU);
  const Field* items = find(section, "Max Work-item Per CU");
  if (items && read_number(*items, 4) != product) {
    refuse(*items, fmt::format("is not the wavefront size times the waves per CU, {}", product));
  }
}

Agent read_agent(Machine& machine, const AgentOutline& outline) {
  Agent agent{read_section(outline, kAgentLabels, Domain::agent)};
  check_repetitions(outline, agent.attributes);
  const auto cache = [&](const char* level) {
    const Field* field = find(outline, level);
    return field ? read_number(*field, 4, kKiB) : 0;
  };
  Filler(agent.attributes, Domain::agent, Origin::given)
      .numbers(HSA_AGENT_INFO_CACHE_SIZE, {cache("L1"), cache("L2"), cache("L3"), cache("L4")});

  const Field& pools = require(outline, "Pool Info");
  for (const Section& pool : outline.pools) agent.pools.push_back(read_pool(pool));
  const Field& isas = require(outline, "ISA Info");
  for (const Section& isa : outline.isas) agent.isas.push_back(add_isa(machine, isa));
  if (agent.device() == HSA_DEVICE_TYPE_GPU && (agent.pools.empty() || agent.isas.empty())) {
    fail(agent.pools.empty() ? pools.line : isas.line,
         fmt::format("{} is a GPU, but lists no {}. Part of the output is missing", outline.title,
                     agent.pools.empty() ? "pool" : "ISA"));
  }
  return agent;
}

size_t line_of(const Section& agent, uint32_t attribute) {
  for (const Label& label : kAgentLabels) {
    const Field* field = label.attribute == attribute ? find(agent, label.name) : nullptr;
    if (field) return field->line;
  }
  return agent.line;
}

}  // namespace
}  // namespace rocminfo

Machine from_rocminfo(std::string_view text, std::string_view name) {
  rocminfo::Outline outline = rocminfo::outline_of(text);
  outline.system.title = "The system";
  Machine machine{
      std::string(name), outline.driver_version,
      rocminfo::read_section(outline.system, rocminfo::kSystemLabels, api::Domain::system)};
  for (const rocminfo::AgentOutline& agent : outline.agents) {
    machine.agents.push_back(rocminfo::read_agent(machine, agent));
  }
  complete(machine);
  if (const std::optional<Flaw> flaw = find_flaw(machine)) {
    rocminfo::fail(rocminfo::line_of(outline.agents[flaw->agent], flaw->attribute), flaw->message);
  }
  return machine;
}

}  // namespace hsarr::machine
