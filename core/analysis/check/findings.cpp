#include "core/analysis/check/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/analysis/check/hip_memory.h"
#include "core/analysis/check/packet_faults.h"
#include "core/analysis/work/call_text.h"
#include "core/analysis/work/context.h"
#include "core/analysis/work/recorded_queues.h"
#include "core/analysis/work/work_text.h"
#include "core/base/address_map.h"
#include "core/model/packet.h"

namespace hsarr::analysis {
namespace {

using api::Function;
using api::Role;
using api::Type;
using log::Event;
using log::Record;

// These may be given any address.
bool takes_any_address(const Record& call) {
  constexpr Function kOthers[] = {Function::hsa_memory_deregister, Function::hsa_ext_image_import,
                                  Function::hsa_ext_image_export, Function::hsa_ext_image_clear};
  return call.info().kind == api::Kind::live ||
         std::ranges::count(kOthers, call.entry->function) != 0;
}

class Checker {
 public:
  Checker(Input& input, const std::function<void(const Finding&)>& report)
      : input_(input), context_(input), report_(report) {}

  CheckedLog run();

 private:
  using Key = std::pair<Type, Word>;

  struct Alive {
    std::string name;
    std::optional<Finding> leak;  // unless it is a tool's, or part of something else
    Word address = 0;             // of memory, as devices have it
    uint64_t size = 0;
    Word doorbell = 0;
    QueueLimits limits;
    bool is_kernel_operand = false;
  };
  struct Dead {
    std::string name;
    uint64_t destroyed_by = 0;
    std::set<const log::Entry*> reported_in;
  };

  void take_call(const Record& call);
  void take_event(const Record& event);
  void take_work(const Record& event);
  void check_inputs(const Record& call);
  void check_elements(const Record& call, Type type, std::string_view bytes);
  void check_use(const Record& record, Type type, Word value);
  void check_packets(const Record& ring, Word queue_handle);
  void create(const Record& call, size_t param);
  void create_queue(const Record& call, RecordedQueue queue);
  void destroy(const Record& call, Key key);
  void forget_freed(Word address, uint64_t size);
  void report_leaks();
  void report_end();
  void report_once(const Finding& finding, std::string key);
  Finding about(const Record& record, Finding::Kind kind, const std::string& object,
                const std::string& what);

  Input& input_;
  Context context_;
  const std::function<void(const Finding&)>& report_;
  CheckedLog result_;
  // A handle is alive several times over if it is counted, or if the call that gets it again began
  // before the call that destroys it. The oldest goes first.
  std::map<Key, std::deque<Alive>> alive_;
  std::map<Key, Dead> dead_;
  AddressMap<Dead> freed_;
  HipMemory hip_memory_;
  std::map<Word, Word> queue_of_doorbell_;
  std::set<std::string> reported_;
  std::map<uint32_t, std::string> unfinished_;  // each thread's innermost
  std::map<uint32_t, uint64_t> latest_call_;
  bool is_open_ = true;
};

CheckedLog Checker::run() {
  while (const Record* record = context_.next()) {
    if (record->is_call()) take_call(*record);
    if (record->entry->kind == log::EntryKind::event) take_event(*record);
    // The runtime's own queues are first heard of here.
    if (record->entry->function == Function::runtime_queue_notifier) {
      dead_.erase({Type::queue, record->arg("queue")});
    }
  }
  report_end();
  return result_;
}

Finding Checker::about(const Record& record, Finding::Kind kind, const std::string& object,
                       const std::string& what) {
  const uint64_t call = record.is_call() ? record.number : latest_call_[record.thread];
  const std::string deed = record.is_call() ? describe_call(record, context_.names())
                           : record.entry->event == Event::plain_ring
                               ? "a plain store to the doorbell, found at that call"
                               : context_.work_text();
  return {kind,
          fmt::format("{} call {} on thread {}{}: {}", what, call, api::printable(record.lineage),
                      record.by_tool() ? ", by a tool" : "", deed),
          object, call, std::string(record.lineage)};
}

void Checker::report_once(const Finding& finding, std::string key) {
  if (reported_.insert(std::move(key)).second) report_(finding);
}

void Checker::take_call(const Record& call) {
  result_.calls += call.repeat;
  result_.uses_hip |= shows_hip(call);
  latest_call_[call.thread] = call.number;
  if (!call.returned() && !call.threw()) {
    unfinished_[call.thread] =
        fmt::format("; call {} on thread {} was in {}", call.number, api::printable(call.lineage),
                    api::printable(call.info().name));
  }
  if (!is_open_) {
    if (call.by_tool() || call.entry->function == Function::hsa_init) return;
    return report_once(about(call, Finding::Kind::after_shut_down, "", "the runtime was closed at"),
                       std::string(call.info().name));
  }
  hip_memory_.take_call(call, context_.names());
  check_inputs(call);
  if (!call.args.empty() && !call.packets().empty())
    check_packets(call, queue_of_doorbell_[call.subject()]);
  for (const RecordedQueue queue : queues_in(call)) create_queue(call, queue);
  const std::span<const api::Param> params = call.info().params();
  for (size_t i = 0; i < params.size(); ++i) {
    if (params[i].role == Role::destroys) destroy(call, {params[i].type, call.args[i]});
    if (params[i].role == Role::creates && call.succeeded()) create(call, i);
  }
}

void Checker::take_event(const Record& event) {
  if (event.entry->event == Event::runtime_opened) {
    is_open_ = true;
  } else if (event.entry->event == Event::runtime_closed) {
    is_open_ = false;
    report_leaks();
  } else if (const auto gap = event.as<log::event::Gap>()) {
    report_({Finding::Kind::gap, api::printable(gap->reason)});
  } else if (const auto late = event.as<log::event::LateCall>()) {
    report_once({Finding::Kind::after_shut_down,
                 fmt::format("thread {} called {} when the runtime was closed",
                             api::printable(event.lineage), api::printable(late->function)),
                 "", 0, std::string(event.lineage)},
                std::string(late->function));
  } else if (const auto ring = event.as<log::event::PlainRing>()) {
    check_packets(event, ring->queue);
  } else if (const auto work = event.as<log::event::Submission>()) {
    // The pointers of a copy that a call asked for have been checked with that call.
    if (work->queue != 0) take_work(event);
  } else if (const auto start = event.as<log::event::RegionStart>()) {
    if (start->kind != model::RegionKind::code) return;
    forget_freed(start->base, start->size);
    alive_[{Type::none, start->base}].push_back(
        {context_.names().input_name(Type::address, start->base), {}, start->base, start->size});
  } else if (const auto end = event.as<log::event::RegionEnd>()) {
    const Key code{Type::none, end->base};
    if (end->kind == model::RegionKind::code && alive_.contains(code)) destroy(event, code);
  }
}

void Checker::take_work(const Record& event) {
  const RecordedWork& work = context_.work();
  if (work.transfer) {
    check_use(event, Type::address, work.to.address);
    return check_use(event, Type::address, work.from.address);
  }
  for (const auto& [offset, pointer] : work.pointers) {
    const auto found = alive_.find({Type::address, pointer.region()->base});
    if (found != alive_.end() && !code::is_hip_builtin(work.kernel)) {
      found->second.back().is_kernel_operand = true;
    }
  }
  const auto loaded = context_.kernel_at(work.packet.kernel_object);
  if (!loaded) return;
  for (const code::Argument& argument : loaded->kernel.arguments) {
    if (!argument.is_pointer() || argument.offset >= work.arguments.size()) continue;
    if (work.pointers.contains(argument.offset)) continue;
    check_use(event, Type::address,
              api::load<Word>(std::string_view(work.arguments).substr(argument.offset)));
  }
}

void Checker::check_inputs(const Record& call) {
  const api::FunctionInfo& info = call.info();
  for (size_t i = 0; i < call.args.size(); ++i) {
    const api::Param& param = info.params()[i];
    if (param.role != Role::in) continue;
    const bool is_address = param.type == Type::address;
    if (param.extent != api::Extent::value) {
      check_elements(call, param.type, call.bytes(log::input_of(i)));
    } else if (is_address && info.does(api::Effect::claims_memory)) {
      forget_freed(call.args[i], call.arg("size"));
    } else if (is_address && call.entry->function == Function::hsa_memory_copy) {
      // malloc may have been given the range since, but its blocks begin past the start.
      if (!call.succeeded() || freed_.starting_at(call.args[i])) {
        check_use(call, param.type, call.args[i]);
      }
    } else if (!is_address || !takes_any_address(call)) {
      check_use(call, param.type, call.args[i]);
    }
  }
}

void Checker::check_elements(const Record& call, Type type, std::string_view bytes) {
  const api::TypeInfo& described = api::info(type);
  if (described.size < sizeof(Word)) return;
  for (; bytes.size() >= described.size; bytes.remove_prefix(described.size)) {
    check_use(call, type, api::load<Word>(bytes));
    for (const api::Field& field : described.fields) {
      check_elements(call, field.type,
                     bytes.substr(field.offset, api::info(field.type).size * field.count));
    }
  }
}

void Checker::check_use(const Record& record, Type type, Word value) {
  Dead* dead = nullptr;
  if (type != Type::address) {
    const auto found = type == Type::none ? dead_.end() : dead_.find({type, value});
    if (found != dead_.end()) dead = &found->second;
  } else if (auto* range = freed_.holding(value)) {
    if (context_.names().input_name(type, value).empty()) dead = &range->value;
  }
  if (!dead || !dead->reported_in.insert(record.entry).second) return;
  report_(about(record, Finding::Kind::use_after_destroy, dead->name,
                fmt::format("{} was {} by call {}, and is used by", dead->name,
                            type == Type::address ? "freed" : "destroyed", dead->destroyed_by)));
}

void Checker::check_packets(const Record& ring, Word queue_handle) {
  const auto queue = alive_.find({Type::queue, queue_handle});
  if (queue == alive_.end()) return;
  const std::string& name = queue->second.back().name;
  for (const model::RungPacket& packet : ring.packets()) {
    const std::string_view bytes = api::bytes_of(packet.bytes);
    if (!model::is_marker(packet)) check_elements(ring, api::packet_layout(bytes), bytes);
    const auto loaded =
        context_.kernel_at(api::load<hsa_kernel_dispatch_packet_t>(bytes).kernel_object);
    const std::string fault =
        fault_in(packet, queue->second.back().limits, loaded ? &loaded->kernel : nullptr);
    if (fault.empty()) continue;
    Finding finding =
        about(ring, Finding::Kind::bad_packet, name,
              fmt::format("in packet {} of {}, {}. It was rung by", packet.index, name, fault));
    report_once(finding, name + fault);
  }
}

void Checker::create(const Record& call, size_t index) {
  const api::FunctionInfo& info = call.info();
  const api::Param& param = info.params()[index];
  const Word value = api::load<Word>(call.bytes(log::output_of(index)));
  if (value == 0 || param.type == Type::loaded_code_object || param.type == Type::queue) return;
  Alive object{context_.names().output_name(param.type, value)};
  if (!call.by_tool()) object.leak = about(call, Finding::Kind::leak, object.name, "");
  Key key{param.type, value};
  if (param.type == Type::address) {
    object.address = value;
    object.size = info.params()[param.related].is_input()
                      ? call.args[param.related]
                      : api::load<Word>(call.bytes(log::output_of(param.related)));
    forget_freed(value, object.size);
    if (const std::optional<size_t> host = info.find_param("host_ptr")) {
      key.second = call.args[*host];
      if (key.second == value) object.size = 0;  // it stays good memory when it is unlocked
    }
  }
  alive_[key].push_back(std::move(object));
  dead_.erase(key);
}

void Checker::create_queue(const Record& call, RecordedQueue queue) {
  Alive object{context_.names().output_name(Type::queue, queue.handle)};
  if (!call.by_tool()) object.leak = about(call, Finding::Kind::leak, object.name, "");
  queue_of_doorbell_[queue.doorbell] = queue.handle;
  // A soft queue's doorbell is a signal of the program's own.
  if (!call.info().find_param("doorbell_signal")) {
    object.doorbell = queue.doorbell;
    object.limits =
        limits_of(input_.header(), context_.names().input_name(Type::agent, call.subject()));
    alive_[{Type::signal, queue.doorbell}].push_back({object.name + ".doorbell"});
    dead_.erase({Type::signal, queue.doorbell});
  }
  alive_[{Type::queue, queue.handle}].push_back(std::move(object));
  dead_.erase({Type::queue, queue.handle});
}

void Checker::destroy(const Record& call, Key key) {
  const auto found = alive_.find(key);
  if (found == alive_.end()) {
    const auto dead = dead_.find(key);
    if (dead == dead_.end() || !dead->second.reported_in.insert(call.entry).second) return;
    return report_(about(call, Finding::Kind::double_destroy, dead->second.name,
                         fmt::format("{} was {} by call {}, and again by", dead->second.name,
                                     key.first == Type::address ? "freed" : "destroyed",
                                     dead->second.destroyed_by)));
  }
  if (call.is_call() && has_failed(call)) return;
  const Alive object = std::move(found->second.front());
  const Dead dead{object.name, latest_call_[call.thread]};
  found->second.pop_front();
  if (object.doorbell != 0 && alive_.contains({Type::signal, object.doorbell})) {
    destroy(call, {Type::signal, object.doorbell});
  }
  if (!found->second.empty()) return;
  alive_.erase(found);
  dead_[key] = dead;
  if (object.size == 0) return;
  forget_freed(object.address, object.size);
  freed_.insert(object.address, object.size, dead);
}

void Checker::forget_freed(Word address, uint64_t size) {
  const Word last = address + std::min(std::max<uint64_t>(size, 1) - 1, UINT64_MAX - address);
  while (const auto* range = freed_.at_or_before(last)) {
    if (range->base < address && address - range->base >= range->size) return;
    freed_.erase(range->base);
  }
}

void Checker::report_leaks() {
  std::vector<Finding> leaks;
  for (auto& [key, objects] : alive_) {
    for (Alive& object : objects) {
      if (!object.leak) continue;
      const char* fate = key.first != Type::address          ? " was never destroyed"
                         : object.name.starts_with("locked") ? " was never unlocked"
                         : object.is_kernel_operand ? ", which kernels used, was never freed"
                                                    : ", which no kernel used, was never freed";
      object.leak->is_hip_memory =
          !object.is_kernel_operand && hip_memory_.was_made_by_hip(object.leak->call);
      object.leak->text.insert(0, object.name + fate + ". It was made by");
      leaks.push_back(std::move(*object.leak));
    }
  }
  std::ranges::sort(leaks, {}, &Finding::call);
  std::ranges::for_each(leaks, report_);
  alive_.clear();
  dead_.clear();
  freed_.clear();
  hip_memory_ = {};
}

// What a log that stops early leaves alive may have been destroyed later.
void Checker::report_end() {
  const std::vector<std::string>& problems = input_.reader().problems();
  for (const std::string& problem : problems) report_({Finding::Kind::truncated, problem});
  if (!problems.empty() || !is_open_) return;
  if (input_.header().exited) return report_leaks();
  std::string text = "the log ends before its process did: it was killed, crashed or was trimmed";
  for (const auto& [thread, call] : unfinished_) text += call;
  report_({Finding::Kind::truncated, text});
}

}  // namespace

CheckedLog check_log(Input& input, const std::function<void(const Finding&)>& report) {
  return Checker(input, report).run();
}

}  // namespace hsarr::analysis
