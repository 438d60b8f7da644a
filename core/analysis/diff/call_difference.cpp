#include "core/analysis/diff/call_difference.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "core/analysis/work/call_text.h"
#include "core/model/packet.h"

namespace hsarr::analysis {
namespace {

using api::Function;
using api::Type;
using api::Value;
using Calls = Comparison::Calls;

// Whether it is the program that decides how often it calls this, and the answers that it gets.
bool is_steady(const log::Entry& entry) {
  const api::FunctionInfo& info = entry.info;
  if (entry.kind != log::EntryKind::call) return false;
  // A runtime lists symbols in another order each time, and the code itself is compared.
  const Type subject = info.param_count == 0 ? Type::none : info.params()[0].type;
  if (subject == Type::symbol || subject == Type::code_symbol) return false;
  if (info.kind == api::Kind::live &&
      (info.table == api::Table::loader || info.domain == api::Domain::queue)) {
    return false;
  }
  using enum api::Effect;
  return entry.function == Function::count ||
         !api::info(entry.function)
              .does(polls_signal, waits, polls_read_index, polls_write_index, tells_time, varies);
}

bool asks_about_the_moment(const log::Record& call) {
  const std::optional<size_t> param = call.info().find_param("attribute");
  const api::AttributeInfo* attribute =
      param ? api::find_attribute(call.info().domain, call.args[*param]) : nullptr;
  return attribute &&
         (attribute->name.ends_with("_TIMESTAMP") || attribute->name.ends_with("_MEMORY_AVAIL") ||
          attribute->name.ends_with("_CLOCK_COUNTERS"));
}

// Linux maps nothing below 64 KiB, so smaller numbers are flags.
void hide_addresses(Value& value) {
  const bool is_address = value.form == Value::Form::symbol && value.text.starts_with("0x") &&
                          value.text.size() > std::strlen("0xffff");
  if (is_address) value.text = "an address";
  std::ranges::for_each(value.items, hide_addresses);
}

void hide_numbering(Value& value) {
  if (value.form == Value::Form::symbol) value.text = value.text.substr(0, value.text.find('#'));
  std::ranges::for_each(value.items, hide_numbering);
}

// A call, or a packet, as it is compared.
struct Act {
  std::string_view name;
  Value fields;
  Difference::Side side;
  std::string destroyed;  // the name of an object
};

class ActReader {
 public:
  ActReader(const std::string& path, Calls how, const Progress& progress)
      : input_(path, progress), how_(how) {
    for (const log::Entry& entry : input_.header().entries) is_steady_.push_back(is_steady(entry));
  }

  std::optional<Act> next();

 private:
  bool counts(const log::Record& record) const;
  Act describe_call(const log::Record& call) const;
  Act describe_packet(const log::Record& ring, const model::RungPacket& packet) const;

  Input input_;
  Calls how_;
  Names names_;
  std::vector<bool> is_steady_;  // by entry
  std::deque<Act> ready_;
};

bool ActReader::counts(const log::Record& record) const {
  if (!is_steady_[record.entry - input_.header().entries.data()] || record.by_tool()) return false;
  if (how_ != Calls::failures_and_allocations) return !asks_about_the_moment(record);
  return has_failed(record) || record.entry->function == Function::hsa_amd_memory_pool_allocate ||
         record.entry->function == Function::hsa_memory_allocate;
}

Act ActReader::describe_call(const log::Record& call) const {
  Act act{call.info().name, describe_arguments(call, names_)};
  for (size_t i = 0; i < call.args.size(); ++i) {
    const api::Param& param = call.info().params()[i];
    Value& value = act.fields.items[i];
    const bool is_this_runs_own =
        param.type == Type::opaque || param.type == Type::ipc_handle ||
        (param.type == Type::file && param.extent != api::Extent::code_file);
    if (is_this_runs_own && value.form != Value::Form::null) {
      value = {Value::Form::symbol, "given", {}, value.name};
    }
    if (api::info(param.type).category != api::Category::flags) hide_addresses(value);
    if (param.role == api::Role::destroys) act.destroyed = value.text;
  }
  // Other results are values of signals and indices, which devices and other threads change. The
  // status goes before the outputs, which follow from it.
  if (call.info().result == Type::status) {
    const auto params = call.info().params();
    Value status = describe_result(call, names_);
    status.name = "result";
    act.fields.items.insert(
        act.fields.items.begin() +
            (std::ranges::find_if(params.rbegin(), params.rend(), &api::Param::is_input).base() -
             params.begin()),
        std::move(status));
  }
  act.side = {call.number, std::string(call.lineage), analysis::describe_call(call, names_)};
  return act;
}

// A dispatch's grid, kernel and arguments are compared as work.
Act ActReader::describe_packet(const log::Record& ring, const model::RungPacket& packet) const {
  Act act{"a packet", analysis::describe_packet(packet, names_)};
  const std::string doorbell = names_.input_name(Type::signal, ring.subject());
  act.side = {ring.number, std::string(ring.lineage),
              fmt::format("packet {} at {}", api::to_text(act.fields), doorbell)};
  // With several producers, a device can take a packet, and clear its header, before its ring.
  const bool has_header = how_ == Calls::in_order;
  std::erase_if(act.fields.items, [&](const Value& field) {
    if (field.name == "completion_signal") return false;
    if (!has_header) return true;
    return model::type_of(packet) == HSA_PACKET_TYPE_KERNEL_DISPATCH
               ? field.name != "type" && field.name != "header" && field.name != "setup"
               : field.name == "index" || field.name == "thread" || field.name == "body";
  });
  act.fields.items.push_back({Value::Form::symbol, doorbell, {}, "doorbell"});
  hide_addresses(act.fields);
  return act;
}

std::optional<Act> ActReader::next() {
  while (ready_.empty()) {
    const log::Record* record = input_.next();
    if (!record) return std::nullopt;
    names_.advance(*record);
    if (!counts(*record)) continue;
    if (!record->find(log::Piece::packets)) ready_.push_back(describe_call(*record));
    for (const model::RungPacket& packet : record->packets()) {
      ready_.push_back(describe_packet(*record, packet));
    }
  }
  Act act = std::move(ready_.front());
  ready_.pop_front();
  if (how_ != Calls::in_order) hide_numbering(act.fields);
  return act;
}

// Objects are paired as they first appear, since a tool's objects take numbers too.
class ActComparer {
 public:
  std::optional<Difference> compare(const Act& a, const Act& b) {
    std::optional<FieldDifference> field = first_difference("", a.fields, b.fields);
    if (a.name != b.name) field = {"the function", api::printable(a.name), api::printable(b.name)};
    if (field) return Difference{"call", {a.side, b.side}, std::move(field)};
    partners_.erase(a.destroyed);
    return std::nullopt;
  }

 private:
  bool are_alike(const Value& a, const Value& b) {
    if (a.form != b.form || a.items.size() != b.items.size()) return false;
    const size_t number = a.text.find('#');
    if (a.form != Value::Form::symbol || number == std::string::npos) return a.text == b.text;
    if (!b.text.starts_with(a.text.substr(0, number + 1))) return false;
    const auto split = [](const std::string& name) {
      const size_t end = std::min(name.find_first_of("+."), name.size());
      return std::pair(name.substr(0, end), name.substr(end));
    };
    const auto [object, part] = split(a.text);
    const auto [other, other_part] = split(b.text);
    return part == other_part && partners_.try_emplace(object, other).first->second == other;
  }

  std::optional<FieldDifference> first_difference(const std::string& path, const Value& a,
                                                  const Value& b) {
    if (!are_alike(a, b)) {
      return FieldDifference{path.empty() ? "the layout" : path, api::to_text(a), api::to_text(b)};
    }
    for (size_t i = 0; i < a.items.size(); ++i) {
      const std::string inner = a.form == Value::Form::list ? fmt::format("{}[{}]", path, i)
                                                            : path + (path.empty() ? "" : ".") +
                                                                  api::printable(a.items[i].name);
      if (auto found = first_difference(inner, a.items[i], b.items[i])) return found;
    }
    return std::nullopt;
  }

  std::map<std::string, std::string> partners_;
};

std::optional<Difference> compare_in_order(ActReader& first, ActReader& second) {
  ActComparer comparer;
  while (true) {
    const std::optional<Act> a = first.next();
    const std::optional<Act> b = second.next();
    if (!a && !b) return std::nullopt;
    if (!a || !b) return Difference{"call", {a.value_or(Act()).side, b.value_or(Act()).side}};
    if (auto found = comparer.compare(*a, *b)) return found;
  }
}

// How often each run did each thing. Past a limit, new things only add to a sum.
class ActCounter {
 public:
  // Otherwise it only matters whether a run did a thing at all.
  explicit ActCounter(bool is_by_number) : is_by_number_(is_by_number) {}

  void add(size_t side, Act act) {
    const uint64_t hash = log::hash_of(std::string(act.name) + api::to_text(act.fields)).low;
    if (counts_.size() >= kMostKinds && !counts_.contains(hash)) {
      if (is_by_number_ || in_rest_[side].insert(hash).second) rest_[side] += hash;
      return;
    }
    Count& count = counts_[hash];
    if (count.times[side]++ == 0) count.first[side] = std::move(act);
  }

  std::optional<Difference> first_difference() const;

 private:
  static constexpr size_t kMostKinds = 1 << 14;

  struct Count {
    Both<uint64_t> times{};
    Both<Act> first;
  };

  // What one run did more often. Best is what the other never did, and then the earliest.
  const Count* surplus(size_t side, const Act* like) const;

  bool is_by_number_;
  std::map<uint64_t, Count> counts_;
  Both<uint64_t> rest_{};
  Both<std::unordered_set<uint64_t>> in_rest_;
};

const ActCounter::Count* ActCounter::surplus(size_t side, const Act* like) const {
  const auto rank = [&](const Count& count) {
    const Difference::Side& own = count.first[side].side;
    return std::tuple(count.times[1 - side] != 0, like && like->side.lineage != own.lineage,
                      own.call);
  };
  const Count* best = nullptr;
  for (const auto& [hash, count] : counts_) {
    const uint64_t other = count.times[1 - side];
    if (count.times[side] <= other || (!is_by_number_ && other != 0)) continue;
    if (like && like->name != count.first[side].name) continue;
    if (!best || rank(count) < rank(*best)) best = &count;
  }
  return best;
}

std::optional<Difference> ActCounter::first_difference() const {
  const Count* a = surplus(0, nullptr);
  const Count* b = surplus(1, a ? a->first.data() : nullptr);
  if (a && b) return ActComparer().compare(a->first[0], b->first[1]);
  if (const Count* only = a ? a : b) {
    Difference found{"call", {only->first[0].side, only->first[1].side}};
    if (only->times[0] != 0 && only->times[1] != 0) {
      found.field = {"the number of such calls", std::to_string(only->times[0]),
                     std::to_string(only->times[1])};
    }
    return found;
  }
  if (rest_[0] == rest_[1]) return std::nullopt;
  const Difference::Side rest{
      .text = fmt::format("one of the calls after the first {} different ones", kMostKinds)};
  return Difference{"call", {rest, rest}};
}

}  // namespace

std::optional<Difference> difference_in_calls(const Both<std::string>& paths, Comparison::Calls how,
                                              const Progress& progress) {
  ActReader first(paths[0], how, progress);
  ActReader second(paths[1], how, {});
  if (how == Calls::in_order) return compare_in_order(first, second);
  ActCounter counter(how == Calls::by_number);
  for (bool has_more = true; std::exchange(has_more, false);) {
    for (const size_t side : {0, 1}) {
      std::optional<Act> act = (side == 0 ? first : second).next();
      has_more |= act.has_value();
      if (act) counter.add(side, std::move(*act));
    }
  }
  return counter.first_difference();
}

}  // namespace hsarr::analysis
