#include "core/log/header.h"

#include <fmt/format.h>
#include <hsarr/api/value.h>

#include <algorithm>
#include <deque>

#include "core/log/limits.h"
#include "core/log/message.h"
#include "core/machine/check.h"

namespace hsarr::log {
namespace {

using machine::Attributes;
using Answers = capnp::List<schema::Machine::Answer>;
using AnswerLists = capnp::List<Answers>;

constexpr const char* kSignature = "hsarr log";

// In the order of api::Role and api::Extent.
constexpr std::string_view kRoles[] = {"in",       "out",      "in_out",   "creates",
                                       "destroys", "callback", "user_data"};
constexpr std::string_view kExtents[] = {"value",         "one",           "one_if_true",
                                         "counted",       "bit_counted",   "counted_by_pointer",
                                         "group_sized",   "self_sized",    "text",
                                         "text_pointer",  "attribute",     "accessor_count",
                                         "accessor_list", "code",          "code_pointer",
                                         "code_file",     "function_table"};
static_assert(std::size(kExtents) == static_cast<size_t>(api::Extent::function_table) + 1);

std::string_view view(capnp::Text::Reader text) { return {text.begin(), text.size()}; }

void put(const Attributes& from, Answers::Builder to) {
  uint32_t i = 0;
  for (const auto& [attribute, answer] : from.answers) {
    auto out = to[i++];
    out.setAttribute(attribute);
    out.setStatus(answer.status);
    out.setValue(data_of(answer.value));
  }
}

void put(const std::vector<Attributes>& from, AnswerLists::Builder to) {
  for (uint32_t i = 0; i < from.size(); ++i) put(from[i], to.init(i, from[i].answers.size()));
}

void put(const machine::Agent& from, schema::Machine::Agent::Builder to) {
  put(from.attributes, to.initAttributes(from.attributes.answers.size()));
  put(from.caches, to.initCaches(from.caches.size()));
  auto pools = to.initPools(from.pools.size());
  for (uint32_t i = 0; i < pools.size(); ++i) {
    const machine::Pool& pool = from.pools[i];
    put(pool.attributes, pools[i].initAttributes(pool.attributes.answers.size()));
    put(pool.as_region, pools[i].initAsRegion(pool.as_region.answers.size()));
    put(pool.access, pools[i].initAccess(pool.access.size()));
  }
  auto regions = to.initRegions(from.regions.size());
  for (uint32_t i = 0; i < regions.size(); ++i) {
    regions[i].setAgent(from.regions[i].agent);
    regions[i].setPool(from.regions[i].pool);
  }
  to.setIsas(kj::arrayPtr(from.isas.data(), from.isas.size()));
}

void put(const machine::Machine& from, schema::Machine::Builder to) {
  to.setName(from.name);
  to.setDriverVersion(from.driver_version);
  put(from.system, to.initSystem(from.system.answers.size()));
  auto agents = to.initAgents(from.agents.size());
  for (uint32_t i = 0; i < agents.size(); ++i) put(from.agents[i], agents[i]);
  auto isas = to.initIsas(from.isas.size());
  for (uint32_t i = 0; i < isas.size(); ++i) {
    const machine::Isa& isa = from.isas[i];
    put(isa.attributes, isas[i].initAttributes(isa.attributes.answers.size()));
    put(isa.wavefronts, isas[i].initWavefronts(isa.wavefronts.size()));
  }
}

template <class Sized>
Sized at_most(size_t limit, Sized items, std::string_view what) {
  if (items.size() <= limit) return items;
  throw Error(
      fmt::format("its header has {} {}, and the limit is {}. Copy it again, or record again",
                  items.size(), what, limit));
}

template <class List>
List limited(List list) {
  return at_most(kMaxListLength, list, "items in a list");
}

std::string limited_name(capnp::Text::Reader name) {
  return at_most(kMaxTextBytes, name, "bytes in a name");
}

Attributes get(Answers::Reader from) {
  Attributes attributes;
  for (const auto answer : limited(from)) {
    attributes.answers[answer.getAttribute()] = {static_cast<hsa_status_t>(answer.getStatus()),
                                                 std::string(view_of(answer.getValue()))};
  }
  return attributes;
}

std::vector<Attributes> get(AnswerLists::Reader from) {
  std::vector<Attributes> all;
  for (const auto answers : limited(from)) all.push_back(get(answers));
  return all;
}

// The simulator trusts a machine's indices.
machine::Agent get(schema::Machine::Agent::Reader from, schema::Machine::Reader whole) {
  const auto agents = whole.getAgents();
  machine::Agent agent{get(from.getAttributes()), get(from.getCaches())};
  for (const auto pool : at_most(machine::kMaxPools, from.getPools(), "pools in an agent")) {
    agent.pools.push_back(
        {get(pool.getAttributes()), get(pool.getAsRegion()), get(pool.getAccess())});
    KJ_REQUIRE(agent.pools.back().access.size() == agents.size(), "a pool's access rights");
  }
  for (const auto region : limited(from.getRegions()))
    agent.regions.push_back({region.getAgent(), region.getPool()});
  for (const uint32_t isa : limited(from.getIsas())) {
    KJ_REQUIRE(isa < whole.getIsas().size(), "an agent's ISA");
    agent.isas.push_back(isa);
  }
  return agent;
}

machine::Machine get(schema::Machine::Reader from) {
  machine::Machine machine{from.getName(), from.getDriverVersion(), get(from.getSystem())};
  for (const auto agent : at_most(machine::kMaxAgents, from.getAgents(), "agents")) {
    machine.agents.push_back(get(agent, from));
  }
  for (const auto isa : limited(from.getIsas())) {
    machine.isas.push_back({get(isa.getAttributes()), get(isa.getWavefronts())});
  }
  // These two texts are written into buffers that the program sizes by other means.
  constexpr size_t kLongestUuid = 20;
  for (const machine::Isa& isa : machine.isas) {
    KJ_REQUIRE(isa.attributes.text(HSA_ISA_INFO_NAME).size() <=
               isa.attributes.get<uint32_t>(HSA_ISA_INFO_NAME_LENGTH));
  }
  for (const machine::Agent& agent : machine.agents) {
    KJ_REQUIRE(agent.attributes.text(HSA_AMD_AGENT_INFO_UUID).size() <= kLongestUuid);
    KJ_REQUIRE(agent.attributes.get<uint32_t>(HSA_AGENT_INFO_NODE) < machine::kMaxNodes);
    for (const machine::PoolIndex region : agent.regions) {
      KJ_REQUIRE(region.agent < machine.agents.size() &&
                     region.pool < machine.agents[region.agent].pools.size(),
                 "an agent's region");
    }
  }
  return machine;
}

void put(const Entry& from, schema::Entry::Builder to) {
  to.setName(std::string(from.info.name));
  to.setKind(static_cast<schema::Entry::Kind>(from.kind));
  to.setResult(std::string(api::info(from.info.result).name));
  auto params = to.initParams(from.info.param_count);
  for (uint32_t i = 0; i < params.size(); ++i) {
    const api::Param& param = from.info.params()[i];
    params[i].setName(std::string(param.name));
    params[i].setType(std::string(api::info(param.type).name));
    params[i].setRole(std::string(kRoles[static_cast<size_t>(param.role)]));
    params[i].setExtent(std::string(kExtents[static_cast<size_t>(param.extent)]));
    params[i].setRelated(param.related);
  }
}

template <class Enum>
Enum find_named(std::span<const std::string_view> names, std::string_view name, Enum fallback) {
  const auto found = std::find(names.begin(), names.end(), name);
  return found == names.end() ? fallback : static_cast<Enum>(found - names.begin());
}

// A function that this build's catalog lacks is still printed, as the log describes it.
Entry foreign_entry(schema::Entry::Reader from, std::deque<std::string>& names) {
  Entry entry{std::min(static_cast<EntryKind>(from.getKind()), EntryKind::event)};
  entry.info.name = names.emplace_back(limited_name(from.getName()));
  entry.info.result = api::find_type(view(from.getResult())).value_or(api::Type::opaque);
  const auto params = from.getParams();
  KJ_REQUIRE(params.size() <= api::kMaxParams, "too many parameters");
  for (const auto described : params) {
    api::Param& param = entry.info.param_storage[entry.info.param_count++];
    param.name = names.emplace_back(limited_name(described.getName()));
    param.role = find_named(kRoles, view(described.getRole()), api::Role::in);
    param.extent = find_named(kExtents, view(described.getExtent()), api::Extent::counted);
    param.type =
        api::find_type(view(described.getType()))
            .value_or(param.extent == api::Extent::value ? api::Type::opaque : api::Type::byte);
    param.related = described.getRelated();
    KJ_REQUIRE(param.related < params.size(), "a parameter's relative");
  }
  return entry;
}

void get_entries(capnp::List<schema::Entry>::Reader from, Header& header) {
  std::map<std::string_view, Entry> known;
  for (const Entry& entry : own_entries()) known.emplace(entry.info.name, entry);
  const auto names = std::make_shared<std::deque<std::string>>();
  for (const auto described : limited(from)) {
    const auto found = known.find(view(described.getName()));
    const bool is_known =
        found != known.end() && found->second.info.param_count == described.getParams().size();
    header.entries.push_back(is_known ? found->second : foreign_entry(described, *names));
  }
  header.entry_names = names;
}

Header get(schema::Header::Reader from) {
  Header header{from.getFormatVersion(), from.getLength(),   from.getWriteError(),
                from.getExited(),        from.getFinished(), from.getStartTime(),
                from.getWriter(),        from.getRuntime(),  from.getProgram()};
  for (const auto variable : limited(from.getEnvironment()))
    header.environment.emplace_back(variable);
  for (const api::ReleaseInfo& release : api::kReleases) {
    if (release.name == from.getRocm().cStr()) header.release = release.release;
  }
  header.recording = from.getRecording();
  header.command_hash = from.getCommandHash();
  header.rank = from.getRank();
  header.forks = from.getForks();
  header.exact = from.getExact();
  header.emulated = from.getEmulated();
  header.has_work = from.getHasWork();
  header.has_loose_threads = from.getHasLooseThreads();
  if (from.hasMachine())
    header.machine = std::make_shared<machine::Machine>(get(from.getMachine()));
  get_entries(from.getEntries(), header);
  return header;
}

}  // namespace

const machine::Machine& machine_of(const Header& header, const std::string& path) {
  if (header.machine) return *header.machine;
  throw Error(fmt::format(
      "the log '{}' does not describe its machine; `hsarr dump` shows why. Record it again.",
      api::printable(path)));
}

std::vector<Word> encode_header(const Header& header) {
  capnp::MallocMessageBuilder message;
  auto to = message.initRoot<schema::Chunk>().initHeader();
  to.setSignature(kSignature);
  // A copy of a log keeps its format, and each format's data would be lost on an older reader.
  to.setFormatVersion(std::min(header.format_version, kFormatVersion));
  to.setOldestReader(to.getFormatVersion());
  to.setStartTime(header.start_time);
  to.setWriter("hsarr " HSARR_VERSION);
  to.setRuntime(header.runtime);
  to.setProgram(header.program);
  auto environment = to.initEnvironment(header.environment.size());
  for (uint32_t i = 0; i < environment.size(); ++i) environment.set(i, header.environment[i]);
  to.setRecording(header.recording);
  to.setCommandHash(header.command_hash);
  to.setRank(header.rank);
  to.setForks(header.forks);
  to.setExact(header.exact);
  to.setEmulated(header.emulated);
  if (header.release) to.setRocm(std::string(api::info(*header.release).name));
  const std::vector<Entry> entries = own_entries();
  auto list = to.initEntries(entries.size());
  for (uint32_t i = 0; i < list.size(); ++i) put(entries[i], list[i]);
  if (header.machine) put(*header.machine, to.initMachine());
  return flatten(message);
}

std::optional<Header> decode_header(std::span<const Word> message) {
  bool is_log = false;
  try {
    // Lists may share their items, so what is visited has the same limit as what is stored.
    ChunkReader chunk(message, kMaxHeaderBytes);
    if (!chunk.root().isHeader()) return std::nullopt;
    const auto from = chunk.root().getHeader();
    is_log = from.getSignature() == capnp::Text::Reader(kSignature);
    if (!is_log) return std::nullopt;
    if (from.getOldestReader() > kFormatVersion) {
      throw Error(fmt::format(
          "it is too new: {} wrote it in format {}, and this hsarr reads up to format {}. Upgrade "
          "hsarr",
          api::printable(view(from.getWriter()).substr(0, 40)), from.getFormatVersion(),
          kFormatVersion));
    }
    at_most(kMaxHeaderBytes, view_of(message), "bytes");
    return get(from);
  } catch (const kj::Exception&) {
    if (!is_log) return std::nullopt;
    throw Error("its header is damaged. Copy it again, or record again");
  }
}

}  // namespace hsarr::log
