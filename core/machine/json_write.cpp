// Cap'n Proto's codec only quotes the strings here. Its own layout is hard to read and to diff,
// and it has no 64-bit numbers.
#include <capnp/compat/json.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hsarr/api/value.h>

#include <algorithm>

#include "core/machine/complete.h"
#include "core/machine/json.h"
#include "core/machine/load.h"

namespace hsarr::machine {
namespace {

using api::Domain;
using Items = std::vector<std::string>;

std::string quote(std::string_view text) {
  return capnp::JsonCodec().encode(capnp::Text::Reader(std::string(text).c_str())).cStr();
}

// For our own names, which need no escapes.
std::string symbol(std::string_view name) { return fmt::format("\"{}\"", name); }
std::string member(std::string_view key, std::string_view value) {
  return fmt::format("\"{}\": {}", key, value);
}

std::string line(char open, const Items& items, char close) {
  return fmt::format("{}{}{}", open, fmt::join(items, ", "), close);
}

std::string block(char open, const Items& items, char close) {
  if (items.empty()) return {open, close};
  std::string text(1, open);
  for (const char letter : fmt::format("\n{}", fmt::join(items, ",\n"))) {
    text += letter;
    if (letter == '\n') text += "  ";
  }
  return text + '\n' + close;
}

// A snapshot has none, even if it is complete.
bool has_defaults(const Machine& machine) {
  return std::any_of(machine.agents.begin(), machine.agents.end(), [](const Agent& agent) {
    const auto& answers = agent.attributes.answers;
    return std::any_of(answers.begin(), answers.end(),
                       [](const auto& item) { return item.second.defaulted; });
  });
}

class Writer {
 public:
  explicit Writer(const Machine& machine)
      : machine_(machine),
        agents_(object_names(machine, api::Type::agent)),
        isas_(object_names(machine, api::Type::isa)),
        derived_(machine) {
    complete(derived_);
    exact_ = !(derived_ == machine) || !has_defaults(machine);
    for (Agent& agent : derived_.agents) {
      agent.caches.clear();
      agent.regions.clear();
      for (Pool& pool : agent.pools) pool = {pool.attributes};
    }
    complete(derived_);
  }

  std::string file() const {
    Items members = {member("format", fmt::to_string(kJsonFormat)),
                     member("name", quote(machine_.name)),
                     member("driver_version", quote(machine_.driver_version))};
    if (exact_) members.push_back(member("exact", "true"));
    members.push_back(member("system", object(Domain::system, machine_.system)));
    Items agents;
    for (size_t i = 0; i < machine_.agents.size(); ++i) {
      agents.push_back(agent(machine_.agents[i], derived_.agents[i]));
    }
    members.push_back(member("agents", block('[', agents, ']')));
    Items isas;
    for (const Isa& isa : machine_.isas) {
      isas.push_back(object(Domain::isa, isa.attributes,
                            {member("wavefronts", objects(Domain::wavefront, isa.wavefronts))}));
    }
    members.push_back(member("isas", block('[', isas, ']')));
    return block('{', members, '}') + '\n';
  }

 private:
  // These give nothing for bytes that would not be read back from the text.
  std::optional<std::string> scalar(api::Type type, std::string_view bytes) const {
    const auto word = api::load<uint64_t>(bytes);
    switch (api::info(type).category) {
      case api::Category::boolean:
      case api::Category::address:
        return word > 1 ? std::nullopt : std::optional<std::string>(word ? "true" : "false");
      case api::Category::enumeration:
        return symbol(api::enum_name(type, word));
      case api::Category::handle: {
        const Items& names = type == api::Type::agent ? agents_ : isas_;
        if (word < names.size()) return symbol(names[word]);
        return word == kNoObject ? std::optional<std::string>("null") : std::nullopt;
      }
      case api::Category::structure:
        return structure(api::info(type), bytes);
      default:
        return word < kFirstInexactNumber ? fmt::to_string(word) : symbol(fmt::to_string(word));
    }
  }

  std::optional<std::string> structure(const api::TypeInfo& type, std::string_view bytes) const {
    std::string padding(bytes);
    Items members;
    for (const api::Field& field : type.fields) {
      const size_t size = api::info(field.type).size;
      const std::optional<std::string> value = scalar(field.type, bytes.substr(field.offset, size));
      if (!value) return std::nullopt;
      members.push_back(member(field.name, *value));
      padding.replace(field.offset, size, size, '\0');
    }
    if (padding.find_first_not_of('\0') != std::string::npos) return std::nullopt;
    return block('{', members, '}');
  }

  std::optional<std::string> value(const api::AttributeInfo& attribute,
                                   std::string_view bytes) const {
    if (attribute.shape != api::Shape::elements) {
      return api::printable(bytes) == bytes ? std::optional(quote(bytes)) : std::nullopt;
    }
    if (bytes.size() != attribute.size()) return std::nullopt;
    Items items;
    if (is_bit_set(attribute)) {
      for (size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
        if (bytes[bit / 8] & 1 << bit % 8) items.push_back(symbol(bit_name(attribute, bit)));
      }
      return items.size() > 1 ? block('[', items, ']') : line('[', items, ']');
    }
    const size_t size = api::info(attribute.type).size;
    for (size_t at = 0; at < bytes.size(); at += size) {
      std::optional<std::string> item = scalar(attribute.type, bytes.substr(at, size));
      if (!item || attribute.count == 1) return item;
      items.push_back(*item);
    }
    return line('[', items, ']');
  }

  std::string answer(const api::AttributeInfo* attribute, const Answer& answer) const {
    Items members;
    if (answer.status != HSA_STATUS_SUCCESS) {
      members.push_back(member("error", symbol(api::enum_name(api::Type::status, answer.status))));
    } else if (const auto plain = attribute ? value(*attribute, answer.value) : std::nullopt) {
      return *plain;
    }
    if (members.empty() || !answer.value.empty()) {
      members.push_back(
          member("bytes", symbol(api::decode_array(api::Type::byte, answer.value).text)));
    }
    return line('{', members, '}');
  }

  std::string object(Domain domain, const Attributes& attributes, const Items& after = {},
                     Items members = {}) const {
    Items defaulted;
    for (const auto& [number, given] : attributes.answers) {
      Items& list = given.defaulted ? defaulted : members;
      const bool first = domain == Domain::agent && number == HSA_AGENT_INFO_DEVICE;
      list.insert(first ? list.begin() : list.end(),
                  member(api::attribute_name(domain, number),
                         answer(api::find_attribute(domain, number), given)));
    }
    if (!defaulted.empty()) members.push_back(member("defaulted", block('{', defaulted, '}')));
    members.insert(members.end(), after.begin(), after.end());
    return block('{', members, '}');
  }

  std::string objects(Domain domain, const std::vector<Attributes>& list) const {
    Items items;
    for (const Attributes& attributes : list) items.push_back(object(domain, attributes));
    return block('[', items, ']');
  }

  // A part that follows from the rest is not spelled out, so that it also follows an edit.
  template <class T>
  bool follows(const T& part, const T& derived) const {
    return !exact_ && part == derived;
  }
  static std::string defaulted() { return symbol("defaulted"); }

  // Agents with the same answers share an entry.
  std::string access(const Pool& pool, const Pool& derived) const {
    if (follows(pool.access, derived.access)) return defaulted();
    Items entries;
    std::vector<bool> written(pool.access.size());
    for (size_t i = 0; i < written.size(); ++i)
      written[i] = follows(pool.access[i], derived.access[i]);
    for (size_t first = 0; first < written.size(); ++first) {
      Items users;
      for (size_t i = first; i < written.size() && (i > first || !written[first]); ++i) {
        if (written[i] || !(pool.access[i] == pool.access[first])) continue;
        users.push_back(symbol(agents_[i]));
        written[i] = true;
      }
      if (users.empty()) continue;
      entries.push_back(object(Domain::agent_pool, pool.access[first], {},
                               {member("agents", line('[', users, ']'))}));
    }
    return block('[', entries, ']');
  }

  std::string agent(const Agent& agent, const Agent& derived) const {
    Items isas;
    for (const uint32_t isa : agent.isas) isas.push_back(symbol(isas_[isa]));
    Items pools;
    for (size_t i = 0; i < agent.pools.size(); ++i) {
      const Pool& pool = agent.pools[i];
      const std::string region = follows(pool.as_region, derived.pools[i].as_region)
                                     ? defaulted()
                                     : object(Domain::region, pool.as_region);
      pools.push_back(
          object(Domain::pool, pool.attributes,
                 {member("region", region), member("access", access(pool, derived.pools[i]))}));
    }
    Items regions;
    for (const PoolIndex& region : agent.regions) {
      regions.push_back(symbol(fmt::format("{}.pool{}", agents_[region.agent], region.pool)));
    }
    return object(
        Domain::agent, agent.attributes,
        {member("isas", line('[', isas, ']')),
         member("caches", follows(agent.caches, derived.caches)
                              ? defaulted()
                              : objects(Domain::cache, agent.caches)),
         member("pools", block('[', pools, ']')),
         member("regions",
                follows(agent.regions, derived.regions) ? defaulted() : line('[', regions, ']'))});
  }

  const Machine& machine_;
  Items agents_;
  Items isas_;
  Machine derived_;  // with caches, regions and access rights as they would be defaulted
  bool exact_ = false;
};

}  // namespace

std::string to_json(const Machine& machine) { return Writer(machine).file(); }

}  // namespace hsarr::machine
