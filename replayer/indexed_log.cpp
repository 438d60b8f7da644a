#include "replayer/indexed_log.h"

#include <fmt/format.h>
#include <hsarr/api/value.h>

#include "core/analysis/work/call_text.h"

namespace hsarr::replayer {
namespace {

using api::Domain;
using api::Kind;

// Shows `visit` every record, with its key if it is a finished query or action of the program's.
template <class Visit>
void read_with_keys(log::Reader& reader, DeviceLog& device, const Visit& visit) {
  const auto keys =
      std::make_unique<CallKeys>([&](Word address) { return device.region_at(address); });
  while (const log::Record* record = reader.next()) {
    if (const auto object = record->as<log::event::ObjectName>())
      keys->name(object->handle, object->name);
    device.add(*record);
    const bool has_key = record->entry->function != Function::count &&
                         record->info().kind != Kind::live && record->returned() &&
                         !record->by_tool();
    visit(*record, has_key ? std::optional(keys->of(*record)) : std::nullopt);
  }
}

std::set<std::pair<Domain, uint32_t>> attributes_of(const machine::Machine& machine) {
  std::set<std::pair<Domain, uint32_t>> all;
  const auto add = [&](Domain domain, const machine::Attributes& attributes) {
    for (const auto& answer : attributes.answers) all.emplace(domain, answer.first);
  };
  all.emplace(Domain::system, HSA_SYSTEM_INFO_TIMESTAMP);
  add(Domain::system, machine.system);
  for (const machine::Agent& agent : machine.agents) {
    add(Domain::agent, agent.attributes);
    for (const machine::Attributes& cache : agent.caches) add(Domain::cache, cache);
    for (const machine::Pool& pool : agent.pools) {
      add(Domain::pool, pool.attributes);
      add(Domain::region, pool.as_region);
      for (const machine::Attributes& access : pool.access) add(Domain::agent_pool, access);
    }
  }
  for (const machine::Isa& isa : machine.isas) {
    add(Domain::isa, isa.attributes);
    for (const machine::Attributes& wavefront : isa.wavefronts) add(Domain::wavefront, wavefront);
  }
  return all;
}

}  // namespace

IndexedLog::IndexedLog(const std::string& log_path)
    : path(log_path), header(log::Reader(log_path).header()) {
  log::Reader reader(log_path);
  described_ = attributes_of(log::machine_of(header, log_path));
  read_with_keys(reader, device, [&](const log::Record& record, std::optional<CallKey> key) {
    calls = record.number + record.repeat - 1;
    if (const auto gap = record.as<log::event::Gap>()) gaps.push_back(api::printable(gap->reason));
    samples.add(record, device);
    if (!key) return;
    if (record.info().kind == Kind::action) return failures.survey(*key, record);
    answers.add(*key, record);
  });
  blob_positions = reader.blobs();
  problems = reader.problems();
  ends_early = !header.exited || !problems.empty();
  if (reader.is_damaged()) {
    throw log::Error(fmt::format("cannot replay: {} Copy it again, or record again.", problems[0]));
  }

  if (!failures.any()) return;
  log::Reader again(log_path);
  DeviceLog regions;
  read_with_keys(again, regions, [&](const log::Record& record, std::optional<CallKey> key) {
    if (key && record.info().kind == Kind::action) failures.count(*key, record);
  });
}

std::string IndexedLog::records_around(uint64_t call) const {
  constexpr size_t kEachWay = 3;
  constexpr uint64_t kFarthest = 200;
  std::map<uint32_t, std::deque<std::string>> lines;
  std::optional<uint32_t> thread;
  size_t after = 0;
  log::Reader reader(path);
  analysis::Names names;
  for (const log::Record* record = nullptr; after < kEachWay && (record = reader.next());) {
    names.advance(*record);
    if (!record->is_call() || record->number + record->repeat + kFarthest <= call) continue;
    const bool is_the_call = call - record->number < record->repeat;
    if (record->number > call + kFarthest) break;
    if (thread && record->thread != thread) continue;
    std::deque<std::string>& own = lines[record->thread];
    own.push_back(fmt::format("  {} {:>6}  {}\n", is_the_call ? '>' : ' ', record->number,
                              analysis::describe_call(*record, names)));
    if (thread) ++after;
    if (is_the_call) thread = record->thread;
    if (!thread && own.size() > kEachWay) own.pop_front();
  }
  std::string text = thread ? "  nearby in the log:\n" : "";
  for (const std::string& line : thread ? lines[*thread] : std::deque<std::string>()) text += line;
  return text;
}

std::string IndexedLog::note_on_early_end() const {
  return ends_early ? fmt::format("\nThe log ended early, after call {}.", calls) : "";
}

bool IndexedLog::describes(Domain domain, uint32_t attribute) const {
  return described_.contains({domain, attribute});
}

}  // namespace hsarr::replayer
