#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/base/text.h"
#include "core/machine/check.h"
#include "core/machine/complete.h"
#include "core/machine/json.h"
#include "core/machine/json_node.h"

namespace hsarr::machine {
namespace {

using api::Domain;
using Keys = std::vector<std::string_view>;
using Names = std::vector<std::string>;

constexpr size_t kMaxListed = kMaxAgents * kMaxPools;

bool same_name(std::string_view a, std::string_view b) {
  return a.size() == b.size() && lower_case(a) == lower_case(b);
}

bool is_among(const JsonNode& member, const Keys& keys) {
  return std::any_of(keys.begin(), keys.end(),
                     [&](auto key) { return same_name(key, member.key()); });
}

void allow_only(const JsonNode& object, const Keys& keys) {
  for (const JsonNode& member : object.members()) {
    if (!is_among(member, keys))
      member.fail(fmt::format("unknown key; the keys here are {}", fmt::join(keys, ", ")));
  }
}

// The position of a string among the names, of which it may also be the last words: `gpu` for
// HSA_DEVICE_TYPE_GPU. Of several such names it means the shortest.
size_t choose(const JsonNode& node, const Names& names) {
  size_t best = std::find(names.begin(), names.end(), node.text()) - names.begin();
  if (best < names.size()) return best;
  const std::string wanted = lower_case(node.text());
  for (size_t i = 0; i < names.size(); ++i) {
    const bool fits = same_name(names[i], wanted) || lower_case(names[i]).ends_with("_" + wanted);
    if (fits && (best == names.size() || names[i].size() < names[best].size())) best = i;
  }
  if (best < names.size()) return best;
  Names known = names;
  std::erase_if(known, [](const std::string& name) { return name.starts_with("bit "); });
  node.fail(fmt::format("{} is not one of: {}", in_quotes(node.text()), fmt::join(known, ", ")));
}

uint64_t enumerator(const JsonNode& node, api::Type type) {
  const api::TypeInfo& info = api::info(type);
  if (!node.is_text() || parse_number(node.text())) return node.number(info.size);
  Names names;
  for (const api::Enumerator& known : info.enumerators)
    names.push_back(api::enum_name(type, known.value));
  return info.enumerators[choose(node, names)].value;
}

uint32_t attribute_number(const JsonNode& member, Domain domain, const Keys& other_keys) {
  const std::string wanted = lower_case(member.key());
  if (const auto number = parse_number(wanted); number && *number <= UINT32_MAX) return *number;
  for (const api::AttributeInfo& attribute : api::attributes(domain)) {
    if (same_name(attribute.name, wanted)) return attribute.number;
  }
  // The usual slip is in the prefix, which differs between HSA's attributes and AMD's.
  const size_t prefix = wanted.find("_info_");
  const std::string own_part = wanted.substr(prefix == std::string::npos ? 0 : prefix + 6);
  for (const api::AttributeInfo& attribute : api::attributes(domain)) {
    if (lower_case(attribute.name).find("_info_" + own_part) != std::string::npos) {
      member.fail(fmt::format("unknown key; did you mean {}?", attribute.name));
    }
  }
  member.fail(fmt::format("unknown key; the keys here are attributes such as {}{}{}",
                          api::attributes(domain)[0].name, other_keys.empty() ? "" : ", and ",
                          fmt::join(other_keys, ", ")));
}

// A member that is there and not the string "defaulted".
std::optional<JsonNode> part(const JsonNode& object, std::string_view key) {
  std::optional<JsonNode> node = object.find(key);
  return node && node->is_text() && same_name(node->text(), "defaulted") ? std::nullopt : node;
}

std::vector<JsonNode> listed(const JsonNode& object, std::string_view key, size_t limit) {
  const std::optional<JsonNode> list = part(object, key);
  return list ? list->items(limit) : std::vector<JsonNode>();
}

class Reader {
 public:
  Machine read(const JsonNode& root, std::string_view name) && {
    read_header(root, name);
    const std::vector<JsonNode> agents = listed(root, "agents", kMaxAgents);
    const std::vector<JsonNode> isas = listed(root, "isas", kMaxAgents * kMaxIsas);
    // References may point forward, so every object gets its name first.
    const size_t first = make_agents(agents);
    machine_.isas.resize(isas.size());
    agents_ = object_names(machine_, api::Type::agent);
    isas_ = object_names(machine_, api::Type::isa);

    if (const auto system = part(root, "system"))
      machine_.system = attributes(*system, Domain::system);
    for (size_t i = 0; i < isas.size(); ++i) read_isa(isas[i], machine_.isas[i]);
    for (size_t i = 0; i < agents.size(); ++i) read_agent(agents[i], machine_.agents[first + i]);
    for (size_t i = 0; i < agents.size(); ++i) read_regions(agents[i], machine_.agents[first + i]);
    if (exact_) return std::move(machine_);

    complete(machine_);
    if (const std::optional<Flaw> flaw = find_flaw(machine_)) {
      throw std::runtime_error(fmt::format("agents[{}].{}: {}", flaw->agent - first,
                                           api::attribute_name(Domain::agent, flaw->attribute),
                                           flaw->message));
    }
    return std::move(machine_);
  }

 private:
  void read_header(const JsonNode& root, std::string_view name) {
    const std::optional<JsonNode> format = root.find("format");
    if (!format) root.fail(fmt::format("a machine file must have \"format\": {}", kJsonFormat));
    if (format->number(4) == 0) format->fail("the first format is 1");
    if (format->number(4) > kJsonFormat) {
      root.fail(fmt::format("it has format {}, and this hsarr reads up to {}; use a newer hsarr",
                            format->number(4), kJsonFormat));
    }
    allow_only(root, {"format", "name", "driver_version", "exact", "system", "agents", "isas"});
    if (!root.find("agents")) root.fail("a machine file must have a list of \"agents\"");
    const std::optional<JsonNode> own_name = root.find("name");
    machine_.name = api::printable(own_name ? own_name->text() : name);
    if (const auto version = root.find("driver_version"))
      machine_.driver_version = api::printable(version->text());
    if (const auto exact = root.find("exact")) exact_ = exact->boolean();
  }

  // Returns how many agents it put before the file's: a CPU, if the file has none.
  size_t make_agents(const std::vector<JsonNode>& nodes) {
    bool has_cpu = false;
    for (const JsonNode& node : nodes) {
      std::optional<JsonNode> device = node.find("HSA_AGENT_INFO_DEVICE");
      if (const auto defaulted = node.find("defaulted"); defaulted && !device) {
        device = defaulted->find("HSA_AGENT_INFO_DEVICE");
      }
      if (!device && !exact_)
        node.fail("an agent must have HSA_AGENT_INFO_DEVICE, such as \"CPU\" or \"GPU\"");
      Agent& agent = machine_.agents.emplace_back();
      if (!device) continue;
      agent.attributes.answers[HSA_AGENT_INFO_DEVICE] =
          answer(*device, api::find_attribute(Domain::agent, HSA_AGENT_INFO_DEVICE));
      if (agent.attributes.get<uint32_t>(HSA_AGENT_INFO_DEVICE) >=
          api::info(api::Type::device_type).enumerators.size()) {
        device->fail("there is no such kind of device");
      }
      has_cpu = has_cpu || agent.device() == HSA_DEVICE_TYPE_CPU;
    }
    if (has_cpu || exact_) return 0;
    if (nodes.size() == kMaxAgents)
      nodes.back().fail(fmt::format("with a CPU, the agents pass the limit of {}", kMaxAgents));
    Agent& cpu = *machine_.agents.emplace(machine_.agents.begin());
    add_usual_pools(machine_, cpu);
    return 1;
  }

  std::string scalar(const JsonNode& node, api::Type type) const {
    const api::TypeInfo& info = api::info(type);
    uint64_t word = 0;
    switch (info.category) {
      case api::Category::boolean:
      case api::Category::address:
        word = node.boolean();
        break;
      case api::Category::enumeration:
        word = enumerator(node, type);
        break;
      case api::Category::handle:
        word =
            node.is_null() ? kNoObject : choose(node, type == api::Type::agent ? agents_ : isas_);
        break;
      case api::Category::structure:
        return structure(node, info);
      default:
        word = node.number(info.size);
    }
    return std::string(api::bytes_of(word).substr(0, info.size));
  }

  std::string structure(const JsonNode& node, const api::TypeInfo& type) const {
    std::string bytes(type.size, '\0');
    Keys keys;
    for (const api::Field& field : type.fields) {
      keys.push_back(field.name);
      if (const auto given = node.find(field.name)) {
        bytes.replace(field.offset, api::info(field.type).size, scalar(*given, field.type));
      }
    }
    allow_only(node, keys);
    return bytes;
  }

  std::string value(const JsonNode& node, const api::AttributeInfo& attribute) const {
    if (attribute.shape != api::Shape::elements) return std::string(node.text());
    if (is_bit_set(attribute)) {
      std::string bytes(attribute.size(), '\0');
      Names names(8 * bytes.size());
      for (size_t bit = 0; bit < names.size(); ++bit) names[bit] = bit_name(attribute, bit);
      for (const JsonNode& item : node.items(names.size())) {
        const size_t bit = choose(item, names);
        bytes[bit / 8] = static_cast<char>(bytes[bit / 8] | 1 << bit % 8);
      }
      return bytes;
    }
    if (attribute.count == 1) return scalar(node, attribute.type);
    std::string bytes;
    for (const JsonNode& item : node.items(attribute.count)) bytes += scalar(item, attribute.type);
    if (bytes.size() != attribute.size())
      node.fail(fmt::format("expected {} items", attribute.count));
    return bytes;
  }

  // The form for a failure, and for a value that has no better one.
  static Answer raw_answer(const JsonNode& node) {
    allow_only(node, {"error", "bytes"});
    Answer answer;
    if (const auto error = node.find("error")) {
      answer.status = static_cast<hsa_status_t>(enumerator(*error, api::Type::status));
    }
    if (const auto digits = node.find("bytes")) {
      for (size_t at = 0; at < digits->text().size(); at += 2) {
        const std::string_view pair = digits->text().substr(at, 2);
        const std::optional<uint64_t> byte = parse_number(fmt::format("0x{}", pair));
        if (!byte || pair.size() < 2) digits->fail("expected pairs of hexadecimal digits");
        answer.value += static_cast<char>(*byte);
      }
    }
    return answer;
  }

  Answer answer(const JsonNode& node, const api::AttributeInfo* attribute) const {
    if (!attribute) return raw_answer(node);
    const bool raw = node.is_object() && (node.find("error") || node.find("bytes"));
    Answer answer = raw ? raw_answer(node) : Answer{HSA_STATUS_SUCCESS, value(node, *attribute)};
    const bool is_text = attribute->shape != api::Shape::elements;
    const size_t longest = is_text ? longest_text(*attribute) : attribute->size();
    if (answer.value.size() > longest)
      node.fail(fmt::format("it is longer than {} bytes", longest));
    if (raw && !answer.value.empty() &&
        api::info(attribute->type).category == api::Category::handle) {
      node.fail("expected an object's name");
    }
    return answer;
  }

  Attributes attributes(const JsonNode& node, Domain domain, Keys parts = {}) const {
    parts.emplace_back("defaulted");
    Attributes object;
    const auto add = [&](const JsonNode& member, bool defaulted, const Keys& other_keys) {
      const uint32_t number = attribute_number(member, domain, other_keys);
      Answer& added = object.answers[number] = answer(member, api::find_attribute(domain, number));
      added.defaulted = defaulted;
    };
    if (const auto defaulted = node.find("defaulted")) {
      for (const JsonNode& member : defaulted->members()) add(member, true, {});
    }
    for (const JsonNode& member : node.members()) {
      if (!is_among(member, parts)) add(member, false, parts);
    }
    return object;
  }

  void read_isa(const JsonNode& node, Isa& isa) const {
    isa.attributes = attributes(node, Domain::isa, {"wavefronts"});
    for (const JsonNode& wavefront : listed(node, "wavefronts", kMaxIsas)) {
      isa.wavefronts.push_back(attributes(wavefront, Domain::wavefront));
    }
    const size_t length = isa.attributes.text(HSA_ISA_INFO_NAME).size();
    if (length == 0 && !exact_) node.fail("an ISA must have HSA_ISA_INFO_NAME");
    // Programs size their buffer by this answer, so it must keep up with an edited name.
    const Answer* stated = isa.attributes.find(HSA_ISA_INFO_NAME_LENGTH);
    if (stated && stated->defaulted && !exact_) {
      isa.attributes.answers.erase(HSA_ISA_INFO_NAME_LENGTH);
    } else if (stated && stated->status == HSA_STATUS_SUCCESS &&
               api::load<uint32_t>(stated->value) <= length) {
      node.fail(
          fmt::format("HSA_ISA_INFO_NAME_LENGTH must be {}, for the name and a NUL", length + 1));
    }
  }

  Pool read_pool(const JsonNode& node) const {
    Pool pool{attributes(node, Domain::pool, {"region", "access"})};
    if (const auto region = part(node, "region"))
      pool.as_region = attributes(*region, Domain::region);
    for (const JsonNode& entry : listed(node, "access", kMaxAgents)) {
      pool.access.resize(agents_.size());
      const Attributes answers = attributes(entry, Domain::agent_pool, {"agents"});
      if (!entry.find("agents")) entry.fail("it must list the \"agents\" that it applies to");
      for (const JsonNode& user : listed(entry, "agents", kMaxAgents)) {
        Attributes& access = pool.access[choose(user, agents_)];
        if (!access.answers.empty()) user.fail("this agent already has an entry");
        access = answers;
      }
    }
    return pool;
  }

  void read_agent(const JsonNode& node, Agent& agent) const {
    agent.attributes = attributes(node, Domain::agent, {"isas", "caches", "pools", "regions"});
    for (const JsonNode& isa : listed(node, "isas", kMaxIsas))
      agent.isas.push_back(choose(isa, isas_));
    for (const JsonNode& cache : listed(node, "caches", kMaxListed)) {
      agent.caches.push_back(attributes(cache, Domain::cache));
    }
    for (const JsonNode& pool : listed(node, "pools", kMaxPools))
      agent.pools.push_back(read_pool(pool));
    if (!exact_ && !part(node, "pools")) add_usual_pools(machine_, agent);
  }

  void read_regions(const JsonNode& node, Agent& agent) const {
    for (const JsonNode& region : listed(node, "regions", kMaxListed)) {
      const std::string name = lower_case(region.text());
      std::string_view pool = name;
      const size_t owner =
          std::find(agents_.begin(), agents_.end(), take_until(pool, '.')) - agents_.begin();
      const auto index = pool.starts_with("pool") ? parse_number(pool.substr(4)) : std::nullopt;
      if (owner == agents_.size() || !index || *index >= machine_.agents[owner].pools.size()) {
        region.fail(fmt::format("there is no pool {}; a pool's name is like cpu0.pool0",
                                in_quotes(region.text())));
      }
      agent.regions.push_back({static_cast<uint32_t>(owner), static_cast<uint32_t>(*index)});
    }
  }

  Machine machine_;
  Names agents_;
  Names isas_;
  bool exact_ = false;
};

}  // namespace

Machine from_json(std::string_view text, std::string_view name) {
  return Reader().read(JsonNode::parse(text), name);
}

}  // namespace hsarr::machine
