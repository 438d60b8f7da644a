// hsarr stats: what a log adds up to, as tables or as one JSON object.
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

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
  return {std::to_string(tally.count),
          second,
          time(tally.time),
          time(tally.mean()),
          time(tally.longest),
          tally.short_name.empty() ? tally.name : tally.short_name};
}

void print_tables(const log::Header& header, const Statistics& all) {
  print(fmt::format("{}{}: {} on {} in {}; {} failed{}\n", api::printable(header.program),
                    header.emulated ? " (emulated)" : "", count_text(all.calls, "call"),
                    count_text(all.threads, "thread"), time_text(all.duration),
                    all.failures - all.probes,
                    all.probes == 0 ? "" : ", not counting " + count_text(all.probes, "probe")));
  const auto call_cells = [](const Tally& tally) {
    const uint64_t failures = tally.failures - tally.probes;
    return timed_cells(tally, failures == 0 ? "" : std::to_string(failures));
  };
  print_table({"Calls", "Failed", "Total", "Mean", "Longest", "Function"}, all.functions,
              call_cells);
  print_table({"Calls", "Failed", "Total", "Mean", "Longest", "Callback"}, all.callbacks,
              call_cells);
  std::vector<Tally> probed = all.functions;
  std::erase_if(probed, [](const Tally& tally) { return tally.probes == 0; });
  print_table({"Probes", "Asked for an attribute or a symbol that was not there"}, probed,
              [](const Tally& tally) {
                return Words{std::to_string(tally.probes), tally.name};
              });
  print_table({"Dispatches", "", "Total", "Mean", "Longest", "Kernel"}, all.kernels,
              [](const Tally& tally) { return timed_cells(tally, ""); });
  print_table({"Copies", "Bytes", "Total", "Mean", "Longest", "Direction"}, all.transfers,
              [](const Tally& tally) { return timed_cells(tally, size_text(tally.bytes)); });
  const auto is_estimated = [](const Tally& tally) { return tally.estimated != 0; };
  if (std::ranges::any_of(all.kernels, is_estimated) ||
      std::ranges::any_of(all.transfers, is_estimated)) {
    print("~ includes estimates, for work that the device did not time.\n");
  }
  uint64_t untimed = 0;
  for (const auto* list : {&all.kernels, &all.transfers}) {
    for (const Tally& tally : *list) untimed += tally.count - tally.timed;
  }
  if (untimed != 0) {
    print(fmt::format(
        "These times leave out {} of work: never seen to end, or with {} more in flight.\n",
        count_text(untimed, "piece"), analysis::kMostUntimed));
  }
  print_table({"PC samples", "Lost", "Deliveries", "Flushed", "GPU"}, all.sampling,
              [](const analysis::SampleUse& use) {
                return Words{std::to_string(use.samples), std::to_string(use.lost),
                             std::to_string(use.deliveries), std::to_string(use.flushed), use.gpu};
              });
  if (all.calls_beneath_tools != 0)
    print(fmt::format("\nBesides, tools made {} to the runtime.\n",
                      count_text(all.calls_beneath_tools, "call")));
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

template <class Item, class Describe>
Json list_json(const std::vector<Item>& items, const Describe& describe) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(describe(item));
  return list;
}

Json timed_json(const Tally& tally, const Json& more) {
  Json object{{"name", json_text(tally.name)},
              {"count", tally.count},
              {"time", tally.time},
              {"longest", tally.longest}};
  object.update(more);
  return object;
}

void print_statistics_json(const log::Header& header, const Statistics& all) {
  const auto call = [](const Tally& tally) {
    return timed_json(
        tally, {{"failures", tally.failures}, {"space", tally.bytes}, {"probes", tally.probes}});
  };
  const auto kernel = [](const Tally& tally) {
    return timed_json(tally, {{"estimated", tally.estimated}, {"timed", tally.timed}});
  };
  const auto copy = [](const Tally& tally) {
    return timed_json(
        tally, {{"estimated", tally.estimated}, {"bytes", tally.bytes}, {"timed", tally.timed}});
  };
  const auto memory = [](const MemoryUse& use) -> Json {
    return {{"name", json_text(use.name)},
            {"allocations", use.allocations},
            {"peak", use.peak},
            {"at_end", use.at_end}};
  };
  const auto share = [](const Tally& tally) -> Json {
    return {{"name", tally.name}, {"bytes", tally.bytes}};
  };
  const auto sampling = [](const analysis::SampleUse& use) -> Json {
    return {{"gpu", json_text(use.gpu)},
            {"samples", use.samples},
            {"lost", use.lost},
            {"deliveries", use.deliveries},
            {"flushed", use.flushed}};
  };
  print_json({{"program", json_text(header.program)},
              {"emulated", header.emulated},
              {"calls", all.calls},
              {"failures", all.failures},
              {"threads", all.threads},
              {"time", all.duration},
              {"functions", list_json(all.functions, call)},
              {"callbacks", list_json(all.callbacks, call)},
              {"kernels", list_json(all.kernels, kernel)},
              {"copies", list_json(all.transfers, copy)},
              {"memory", list_json(all.memory, memory)},
              {"peak_memory", all.peak_memory},
              {"space", list_json(all.space, share)},
              {"file_size", all.file_size},
              {"gaps", list_json(all.gaps, json_text)},
              {"probes", all.probes},
              {"sampling", list_json(all.sampling, sampling)},
              {"calls_beneath_tools", all.calls_beneath_tools}});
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
