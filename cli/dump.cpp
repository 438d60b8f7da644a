// hsarr dump: a log as text, or as JSON Lines.
#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/output.h"
#include "core/capture/describe.h"

namespace hsarr::cli {
namespace {

using capture::Names;
using log::Record;

void print_header(const log::Header& header) {
  print(api::printable(fmt::format("# {} on {}, recorded by {} in format {}", header.program,
                                   header.runtime, header.writer, header.format_version)) +
        "\n");
  for (const std::string& variable : header.environment) {
    print(fmt::format("# {}\n", api::printable(variable)));
  }
  print("#  call thread    start/us    time/us\n");
}

std::string microseconds(uint64_t nanoseconds) {
  return fmt::format("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
}

void print_text(const Record& record, const Names& names) {
  const bool is_event = record.entry->kind == log::EntryKind::event;
  if (is_event && record.entry->event > log::Event::gap) return;
  const std::string indent(2 * size_t{record.depth}, ' ');
  print(fmt::format("{:>7} {:>6} {:>11} {:>10}  {}{}{}{}\n",
                    record.is_call() ? fmt::to_string(record.number) : "", record.thread,
                    microseconds(record.start),
                    record.returned() && !is_event ? microseconds(record.end - record.start) : "",
                    indent,
                    record.is_call() ? ""
                    : is_event       ? "-- "
                                     : "-> ",
                    capture::describe_call(record, names), record.by_tool() ? "  [tool]" : ""));
  for (const log::RungPacket& packet : record.packets()) {
    print(fmt::format("{:41}{}packet {}\n", "", indent,
                      api::to_text(capture::describe_packet(packet, names))));
  }
}

void print_json(const Record& record, const Names& names) {
  std::string line = fmt::format(
      R"({{"kind":"{}","call":{},"thread":{},"lineage":{},"owner":"{}","depth":{},"start":{},)"
      R"("end":{},"state":"{}","function":{},"args":{},"result":{})",
      record.is_call() ? "call" : "callback", record.number, record.thread,
      json_string(record.lineage), record.by_tool() ? "tool" : "program", record.depth,
      record.start, record.returned() || record.threw() ? fmt::to_string(record.end) : "null",
      record.returned() ? "returned"
      : record.threw()  ? "threw"
                        : "unfinished",
      json_string(record.info().name), to_json(capture::describe_arguments(record, names)),
      to_json(capture::describe_result(record, names)));
  if (record.find(log::Piece::packets)) {
    api::Value packets{api::Value::Form::list};
    for (const log::RungPacket& packet : record.packets()) {
      packets.items.push_back(capture::describe_packet(packet, names));
    }
    line += R"(,"packets":)" + to_json(packets);
  }
  print(line + "}\n");
}

}  // namespace

int dump(const DumpOptions& options) {
  log::Reader reader(options.log);
  if (!options.json) print_header(reader.header());
  Names names;
  while (const Record* record = reader.next()) {
    names.advance(*record);
    if (!options.json) {
      print_text(*record, names);
    } else if (record->is_call() ||
               (options.callbacks && record->entry->kind == log::EntryKind::callback)) {
      print_json(*record, names);
    }
  }
  return finish_reading(reader);
}

}  // namespace hsarr::cli
