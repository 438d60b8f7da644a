// hsarr stats: what a log adds up to, as tables or as one JSON object.
#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/output.h"
#include "core/analysis/stats/statistics.h"

namespace hsarr::cli {
namespace {

using analysis::MemoryUse;
using analysis::Statistics;
using analysis::Tally;

// The last cell is a name, of any length.
std::string table_row(const Words& cells) {
  std::string row;
  for (size_t i = 0; i + 1 < cells.size(); ++i) row += fmt::format("{:>11} ", cells[i]);
  return row + ' ' + api::printable(cells.back());
}

template <class Item, class Cells>
void print_table(const Words& heading, const std::vector<Item>& items, const Cells& cells_of) {
  if (!items.empty()) print('\n' + styled(Style::bold, table_row(heading)) + '\n');
  for (const Item& item : items) print(table_row(cells_of(item)) + '\n');
}

Words timed_cells(const Tally& tally, const std::string& second) {
  const auto time = [&](uint64_t nanoseconds) {
    return tally.timed == 0 ? "-" : (tally.estimated != 0 ? "~" : "") + time_text(nanoseconds);
  };
  return {std::to_string(tally.count), second,    time(tally.time), time(tally.mean()),
          time(tally.longest),         tally.name};
}

void print_tables(const log::Header& header, const Statistics& all) {
  print(fmt::format("{}: {} on {} in {}; {} failed\n", api::printable(header.program),
                    count_text(all.calls, "call"), count_text(all.threads, "thread"),
                    time_text(all.duration), all.failures));
  const auto call_cells = [](const Tally& tally) {
    return timed_cells(tally, tally.failures == 0 ? "" : std::to_string(tally.failures));
  };
  print_table({"Calls", "Failed", "Total", "Mean", "Longest", "Function"}, all.functions,
              call_cells);
  print_table({"Calls", "Failed", "Total", "Mean", "Longest", "Callback"}, all.callbacks,
              call_cells);
  print_table({"Dispatches", "", "Total", "Mean", "Longest", "Kernel"}, all.kernels,
              [](const Tally& tally) { return timed_cells(tally, ""); });
  print_table({"Copies", "Bytes", "Total", "Mean", "Longest", "Direction"}, all.transfers,
              [](const Tally& tally) { return timed_cells(tally, size_text(tally.bytes)); });
  const auto is_estimated = [](const Tally& tally) { return tally.estimated != 0; };
  if (std::ranges::any_of(all.kernels, is_estimated) ||
      std::ranges::any_of(all.transfers, is_estimated)) {
    print("~ includes estimates, for work that the device did not time.\n");
  }
  print_table({"Allocations", "Peak", "At the end", "Memory"}, all.memory,
              [](const MemoryUse& use) {
                return Words{std::to_string(use.allocations), size_text(use.peak),
                             size_text(use.at_end), use.name};
              });
  if (all.peak_memory != 0)
    print(table_row({"", size_text(all.peak_memory), "", "all pools"}) + '\n');
  print_table({"Bytes", "Space before compression"}, all.space, [](const Tally& share) {
    return Words{size_text(share.bytes), share.name};
  });
  print(table_row({size_text(all.file_size), "the file"}) + '\n');
  print_table({"Gaps"}, all.gaps, [](const std::string& gap) { return Words{gap}; });
}

JsonObject timed_json(const Tally& tally) {
  JsonObject object;
  object.text("name", tally.name).number("count", tally.count);
  object.number("time", tally.time).number("longest", tally.longest);
  return object;
}

void print_statistics_json(const log::Header& header, const Statistics& all) {
  const auto call = [](const Tally& tally) {
    return timed_json(tally).number("failures", tally.failures).number("space", tally.bytes).str();
  };
  const auto kernel = [](const Tally& tally) {
    return timed_json(tally).number("estimated", tally.estimated).str();
  };
  const auto copy = [](const Tally& tally) {
    return timed_json(tally)
        .number("estimated", tally.estimated)
        .number("bytes", tally.bytes)
        .str();
  };
  const auto memory = [](const MemoryUse& use) {
    JsonObject object;
    object.text("name", use.name).number("allocations", use.allocations);
    return object.number("peak", use.peak).number("at_end", use.at_end).str();
  };
  const auto share = [](const Tally& tally) {
    return JsonObject().text("name", tally.name).number("bytes", tally.bytes).str();
  };
  JsonObject object;
  object.text("program", header.program).number("calls", all.calls);
  object.number("failures", all.failures).number("threads", all.threads);
  object.number("time", all.duration).json("functions", json_list(all.functions, call));
  object.json("callbacks", json_list(all.callbacks, call));
  object.json("kernels", json_list(all.kernels, kernel));
  object.json("copies", json_list(all.transfers, copy));
  object.json("memory", json_list(all.memory, memory)).number("peak_memory", all.peak_memory);
  object.json("space", json_list(all.space, share)).number("file_size", all.file_size);
  print(object.json("gaps", json_list(all.gaps, json_string)).str() + '\n');
}

}  // namespace

int stats(const std::string& log, bool json) {
  ProgressBar progress;
  analysis::Input input(log, progress.callback());
  const Statistics statistics = analysis::gather_statistics(input);
  (json ? print_statistics_json : print_tables)(input.header(), statistics);
  return finish_reading(input.reader());
}

}  // namespace hsarr::cli
