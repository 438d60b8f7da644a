#include <fmt/format.h>
#include <hsarr/api/value.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/machine/complete.h"
#include "core/machine/json.h"
#include "core/machine/load.h"

namespace hsarr::machine {
namespace {

using api::Domain;
using Json = nlohmann::ordered_json;

constexpr const char* kDefaulted = "defaulted";

// A failure, and a list of numbers or of objects' names. The names of bits are too long for it.
bool takes_one_line(const Json& value) {
  if (value.empty()) return true;
  if (value.is_object()) return value.contains("error") || value.contains("bytes");
  const std::string first = value.front().is_string() ? value.front().get<std::string>() : "";
  const bool names_bits = first.starts_with("HSA_") || first.starts_with("bit ");
  return value.front().is_primitive() && !(names_bits && value.size() > 1);
}

// As dump(2) gives it, except that dump(2) would spread even `[1024, 1024, 1024]` over five lines.
std::string laid_out(const Json& value, const std::string& margin) {
  if (value.is_primitive()) return value.dump(-1, ' ', false, Json::error_handler_t::replace);
  const bool is_one_line = takes_one_line(value);
  const std::string inner = is_one_line ? "" : margin + "  ";
  std::string text;
  for (const auto& item : value.items()) {
    text += text.empty() ? inner : is_one_line ? ", " : "," + inner;
    if (value.is_object()) text += Json(item.key()).dump() + ": ";
    text += laid_out(item.value(), inner);
  }
  if (!is_one_line) text += margin;
  return value.is_object() ? '{' + text + '}' : '[' + text + ']';
}

// A snapshot has none, even if it is complete.
bool has_defaults(const Machine& machine) {
  return std::any_of(machine.agents.begin(), machine.agents.end(), [](const Agent& agent) {
    const auto& answers = agent.attributes.answers;
    return std::any_of(answers.begin(), answers.end(),
                       [](const auto& item) { return item.second.defaulted; });
  });
}

class Describer {
 public:
  explicit Describer(const Machine& machine)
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

  Json file() const {
    Json file{{"format", kJsonFormat},
              {"name", machine_.name},
              {"driver_version", machine_.driver_version}};
    if (exact_) file["exact"] = true;
    file["system"] = object(Domain::system, machine_.system);
    file["agents"] = Json::array();
    file["isas"] = Json::array();
    for (size_t i = 0; i < machine_.agents.size(); ++i) {
      file["agents"].push_back(agent(machine_.agents[i], derived_.agents[i]));
    }
    for (const Isa& isa : machine_.isas) {
      Json& added = file["isas"].emplace_back(object(Domain::isa, isa.attributes));
      added["wavefronts"] = objects(Domain::wavefront, isa.wavefronts);
    }
    return file;
  }

 private:
  // These three give nothing for bytes that would not be read back from the text.
  std::optional<Json> scalar(api::Type type, std::string_view bytes) const {
    const auto word = api::load<uint64_t>(bytes);
    switch (api::info(type).category) {
      case api::Category::boolean:
      case api::Category::address:
        if (word > 1) return std::nullopt;
        return Json(word == 1);
      case api::Category::enumeration:
        return Json(api::enum_name(type, word));
      case api::Category::handle: {
        const std::vector<std::string>& names = type == api::Type::agent ? agents_ : isas_;
        if (word >= names.size() && word != kNoObject) return std::nullopt;
        return word == kNoObject ? Json() : Json(names[word]);
      }
      case api::Category::structure:
        return structure(api::info(type), bytes);
      default:
        return word < kFirstInexactNumber ? Json(word) : Json(fmt::to_string(word));
    }
  }

  std::optional<Json> structure(const api::TypeInfo& type, std::string_view bytes) const {
    std::string padding(bytes);
    Json members = Json::object();
    for (const api::Field& field : type.fields) {
      const size_t size = api::info(field.type).size;
      const std::optional<Json> value = scalar(field.type, bytes.substr(field.offset, size));
      if (!value) return std::nullopt;
      members[std::string(field.name)] = *value;
      padding.replace(field.offset, size, size, '\0');
    }
    if (padding.find_first_not_of('\0') != std::string::npos) return std::nullopt;
    return members;
  }

  std::optional<Json> value(const api::AttributeInfo& attribute, std::string_view bytes) const {
    if (attribute.shape != api::Shape::elements) {
      if (api::printable(bytes) != bytes) return std::nullopt;
      return Json(bytes);
    }
    if (bytes.size() != attribute.size()) return std::nullopt;
    Json items = Json::array();
    if (is_bit_set(attribute)) {
      for (size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
        if (bytes[bit / 8] & 1 << bit % 8) items.push_back(bit_name(attribute, bit));
      }
      return items;
    }
    const size_t size = api::info(attribute.type).size;
    for (size_t at = 0; at < bytes.size(); at += size) {
      std::optional<Json> item = scalar(attribute.type, bytes.substr(at, size));
      if (!item || attribute.count == 1) return item;
      items.push_back(*item);
    }
    return items;
  }

  Json answer(const api::AttributeInfo* attribute, const Answer& answer) const {
    Json raw = Json::object();
    if (answer.status != HSA_STATUS_SUCCESS) {
      raw["error"] = api::enum_name(api::Type::status, answer.status);
    } else if (attribute) {
      if (const std::optional<Json> plain = value(*attribute, answer.value)) return *plain;
    }
    if (raw.empty() || !answer.value.empty()) {
      raw["bytes"] = api::decode_array(api::Type::byte, answer.value).text;
    }
    return raw;
  }

  Json object(Domain domain, const Attributes& attributes, Json members = Json::object()) const {
    Json defaulted = Json::object();
    const auto add = [&](uint32_t number, const Answer& given) {
      (given.defaulted ? defaulted : members)[api::attribute_name(domain, number)] =
          answer(api::find_attribute(domain, number), given);
    };
    // An agent says first what it is. A key that is set again keeps its place.
    const Answer* device = attributes.find(HSA_AGENT_INFO_DEVICE);
    if (domain == Domain::agent && device) add(HSA_AGENT_INFO_DEVICE, *device);
    for (const auto& [number, given] : attributes.answers) add(number, given);
    if (!defaulted.empty()) members[kDefaulted] = std::move(defaulted);
    return members;
  }

  Json objects(Domain domain, const std::vector<Attributes>& list) const {
    Json items = Json::array();
    for (const Attributes& attributes : list) items.push_back(object(domain, attributes));
    return items;
  }

  // A part that follows from the rest is not spelled out, so that it also follows an edit.
  template <class T>
  bool follows(const T& part, const T& derived) const {
    return !exact_ && part == derived;
  }

  // Agents with the same answers share an entry.
  Json access(const Pool& pool, const Pool& derived) const {
    if (follows(pool.access, derived.access)) return kDefaulted;
    Json entries = Json::array();
    std::vector<bool> written(pool.access.size());
    for (size_t i = 0; i < written.size(); ++i)
      written[i] = follows(pool.access[i], derived.access[i]);
    for (size_t first = 0; first < written.size(); ++first) {
      if (written[first]) continue;
      Json entry;
      for (size_t i = first; i < written.size(); ++i) {
        if (written[i] || !(pool.access[i] == pool.access[first])) continue;
        entry["agents"].push_back(agents_[i]);
        written[i] = true;
      }
      entries.push_back(object(Domain::agent_pool, pool.access[first], std::move(entry)));
    }
    return entries;
  }

  Json agent(const Agent& agent, const Agent& derived) const {
    Json members = object(Domain::agent, agent.attributes);
    for (const char* list : {"isas", "caches", "pools", "regions"}) members[list] = Json::array();
    for (const uint32_t isa : agent.isas) members["isas"].push_back(isas_[isa]);
    members["caches"] = follows(agent.caches, derived.caches)
                            ? Json(kDefaulted)
                            : objects(Domain::cache, agent.caches);
    for (size_t i = 0; i < agent.pools.size(); ++i) {
      const Pool& pool = agent.pools[i];
      Json& added = members["pools"].emplace_back(object(Domain::pool, pool.attributes));
      added["region"] = follows(pool.as_region, derived.pools[i].as_region)
                            ? Json(kDefaulted)
                            : object(Domain::region, pool.as_region);
      added["access"] = access(pool, derived.pools[i]);
    }
    for (const PoolIndex& region : agent.regions) {
      members["regions"].push_back(fmt::format("{}.pool{}", agents_[region.agent], region.pool));
    }
    if (follows(agent.regions, derived.regions)) members["regions"] = kDefaulted;
    return members;
  }

  const Machine& machine_;
  std::vector<std::string> agents_;
  std::vector<std::string> isas_;
  Machine derived_;  // with caches, regions and access rights as they would be defaulted
  bool exact_ = false;
};

}  // namespace

std::string to_json(const Machine& machine) {
  return laid_out(Describer(machine).file(), "\n") + '\n';
}

}  // namespace hsarr::machine
