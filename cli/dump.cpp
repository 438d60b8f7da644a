// hsarr dump: a log as text, or as JSON Lines.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/output.h"
#include "core/analysis/work/call_text.h"
#include "core/analysis/work/context.h"
#include "core/analysis/work/filter.h"
#include "core/analysis/work/work_text.h"
#include "core/model/packet.h"

namespace hsarr::cli {
namespace {

using log::EntryKind;
using log::Record;

class Dump {
 public:
  Dump(analysis::Input& input, const DumpOptions& options, analysis::Filter filter)
      : header_(input.header()), context_(input), options_(options), filter_(std::move(filter)) {
    if (!options.json || options.beneath_tools) input.include_calls_beneath_tools();
    for (const log::Entry& entry : header_.entries) {
      const bool is_shown =
          entry.kind == EntryKind::call ||
          (options.json
               ? options.callbacks && entry.kind == EntryKind::callback
               : entry.kind == EntryKind::callback || entry.event <= log::Event::gap ||
                     entry.event == log::Event::plain_ring || entry.event == log::Event::samples);
      is_wanted_.push_back(is_shown && filter_.takes_function(entry));
    }
  }

  void run();

 private:
  bool takes(const Record& record) const;
  bool names_an_object(const Record& record);
  api::Value describe_packets(const Record& record);
  void print_header() const;
  void print_text(const Record& record);
  void print_work(const Record& event);
  Json record_json(const Record& record);

  const log::Header& header_;
  analysis::Context context_;
  const DumpOptions& options_;
  analysis::Filter filter_;
  std::vector<bool> is_wanted_;        // by entry
  std::map<uint32_t, bool> is_taken_;  // each thread's latest call, objects aside
};

void Dump::run() {
  if (!options_.json) print_header();
  while (const Record* record = context_.next()) {
    if (record->number > filter_.range.last && record->is_call()) return;
    if (record->entry->event == log::Event::work && !options_.json) print_work(*record);
    const bool is_taken = takes(*record);
    const bool is_printed = is_taken && (filter_.objects.empty() || names_an_object(*record));
    if (is_printed) options_.json ? print_json(record_json(*record)) : print_text(*record);
    if (record->is_call() && !record->by_tool()) is_taken_[record->thread] = is_taken;
  }
}

bool Dump::takes(const Record& record) const {
  return is_wanted_[record.entry - header_.entries.data()] && filter_.takes_place_of(record) &&
         (!filter_.only_failed || analysis::has_failed(record));
}

bool Dump::names_an_object(const Record& record) {
  return filter_.takes_object_in(analysis::describe_arguments(record, context_.names())) ||
         filter_.takes_object_in(describe_packets(record));
}

api::Value Dump::describe_packets(const Record& record) {
  api::Value packets{api::Value::Form::list};
  for (model::RungPacket packet : record.packets()) {
    // The device has always consumed the packets of a plain ring, and cleared their types.
    if (!record.is_call())
      packet.bytes = std::bit_cast<decltype(packet.bytes)>(model::restored(packet));
    api::Value& fields =
        packets.items.emplace_back(analysis::describe_packet(packet, context_.names()));
    if (model::type_of(packet) != HSA_PACKET_TYPE_KERNEL_DISPATCH) continue;
    const auto loaded = context_.kernel_at(
        api::load<hsa_kernel_dispatch_packet_t>(api::bytes_of(packet.bytes)).kernel_object);
    if (!loaded) continue;
    fields.items.push_back(
        {api::Value::Form::text, analysis::whole_kernel_text(loaded->kernel.name()), {}, "kernel"});
  }
  return packets;
}

void Dump::print_header() const {
  const std::string release = header_.release ? " (" + api::title_of(*header_.release) + ")" : "";
  Words lines{fmt::format("{} on {}{}, recorded by {} in format {}", header_.program,
                          header_.runtime, release, header_.writer, header_.format_version)};
  if (header_.emulated)
    lines.emplace_back("emulated: no GPU ran this, and its times are the host's");
  lines.insert(lines.end(), header_.environment.begin(), header_.environment.end());
  lines.emplace_back(" call thread    start/us    time/us");
  for (const std::string& line : lines) {
    print(styled(Style::faint, "# " + api::printable(line)) + '\n');
  }
}

void Dump::print_text(const Record& record) {
  const bool is_event = record.entry->kind == EntryKind::event;
  const std::string indent(2 * size_t{record.depth}, ' ');
  const std::string columns = fmt::format(
      "{:>7} {:>6} {:>11} {:>10}",
      record.is_call() && !record.is_beneath_tools() ? fmt::to_string(record.number) : "",
      record.thread, microseconds(record.start),
      record.returned() && !is_event ? microseconds(record.end - record.start) : "");
  const auto ring = record.as<log::event::PlainRing>();
  const auto samples = record.as<log::event::Samples>();
  const std::string call =
      samples ? fmt::format("samples(gpu={}, count={}, lost={}, {})", api::printable(samples->gpu),
                            samples->count(), samples->lost,
                            samples->is_continued  ? "continued"
                            : samples->was_flushed ? "flushed"
                                                   : "implicit")
      : ring  ? fmt::format("plain_ring(queue={})",
                            context_.names().input_name(api::Type::queue, ring->queue))
              : analysis::describe_call(record, context_.names());
  const size_t name_size = call.find('(');
  const bool stands_out =
      analysis::has_failed(record) || !record.returned() || record.entry->event == log::Event::gap;
  print(fmt::format(
      "{}  {}{}{}{}{}{}\n", styled(Style::faint, columns), indent,
      record.is_call() ? ""
      : is_event       ? "-- "
                       : "-> ",
      styled(stands_out ? Style::red : Style::bold, std::string_view(call).substr(0, name_size)),
      std::string_view(call).substr(name_size),
      record.repeat > 1 ? fmt::format("  [{} times]", record.repeat) : "",
      record.is_beneath_tools() ? "  [tool, to the runtime]"
      : record.by_tool()        ? "  [tool]"
                                : ""));
  for (const api::Value& packet : describe_packets(record).items) {
    print(fmt::format("{:41}{}packet {}\n", "", indent, api::to_text(packet)));
  }
}

// Work belongs to the call that submitted it, and may name objects that the call does not.
void Dump::print_work(const Record& event) {
  if (!is_taken_[event.thread]) return;
  const analysis::RecordedWork& work = context_.work();
  const api::Word queue = event.as<log::event::Submission>()->queue;
  const auto is_named = [&](const analysis::RecordedPointer& pointer) {
    return pointer.region() && filter_.takes_object(pointer.region()->name);
  };
  if (!filter_.objects.empty() && !is_named(work.to) && !is_named(work.from) &&
      !filter_.takes_object(context_.names().input_name(api::Type::queue, queue)) &&
      !std::ranges::any_of(work.pointers, [&](const auto& at) { return is_named(at.second); })) {
    return;
  }
  const std::string columns =
      fmt::format("{:>7} {:>6} {:>11} {:>10}", "", event.thread, microseconds(event.start), "");
  print(fmt::format("{}  {:{}}-- {}\n", styled(Style::faint, columns), "", 2 * event.depth + 2,
                    styled(Style::cyan, context_.work_text())));
}

Json Dump::record_json(const Record& record) {
  const bool has_ended = record.returned() || record.threw();
  Json::object_t line;
  line.reserve(16);
  line["kind"] = record.is_call() ? "call" : "callback";
  line["call"] = record.number;
  line["thread"] = record.thread;
  line["lineage"] = json_text(record.lineage);
  line["owner"] = record.by_tool() ? "tool" : "program";
  if (record.is_beneath_tools()) line["beneath_tools"] = true;
  line["depth"] = record.depth;
  line["start"] = record.start;
  line["end"] = has_ended ? Json(record.end) : Json();
  line["repeat"] = record.repeat;
  line["state"] = record.returned() ? "returned" : has_ended ? "threw" : "unfinished";
  line["function"] = json_text(record.info().name);
  line["args"] = json_value(analysis::describe_arguments(record, context_.names()));
  line["result"] = json_value(analysis::describe_result(record, context_.names()));
  if (record.find(log::Piece::packets)) line["packets"] = json_value(describe_packets(record));
  return line;
}

}  // namespace

int dump(const DumpOptions& options) {
  analysis::Filter filter{options.functions, options.threads, options.objects, options.only_failed,
                          analysis::CallRange::parse(options.calls)};
  ProgressBar progress;
  analysis::Input input(options.log, progress.callback());
  Dump(input, options, std::move(filter)).run();
  return finish_reading(input.reader());
}

}  // namespace hsarr::cli
