// hsarr export: a log's timeline in Chrome's trace event format.
#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <utility>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/output.h"
#include "cli/output_file.h"
#include "core/analysis/timeline/timeline.h"

namespace hsarr::cli {
namespace {

using analysis::Moment;
using analysis::Track;

// The format counts in microseconds, and a double would lose a late time's nanoseconds. So each
// event is a template, and nlohmann/json writes the text and the details that go into it.
class ChromeTrace : public analysis::TimelineSink {
 public:
  ChromeTrace(const log::Header& header, std::function<void(std::string_view)> write)
      : write_(std::move(write)) {
    write_(R"({"displayTimeUnit":"ns","traceEvents":[)");
    describe({false}, "process_name", {{"name", json_text(header.program)}});
    describe({true}, "process_name", {{"name", "queues"}});
    for (const bool is_on_device : {false, true}) {
      describe({is_on_device}, "process_sort_index", {{"sort_index", is_on_device ? 1 : 0}});
    }
  }

  void add_track(Track track, const std::string& name) override {
    describe(track, "thread_name", {{"name", json_text(name)}});
    describe(track, "thread_sort_index", {{"sort_index", track.number}});
  }

  void add_slice(const analysis::Slice& slice) override {
    const std::string extent =
        slice.end ? R"("dur":)" + microseconds(*slice.end - slice.start) : R"("s":"t")";
    add(slice.track, slice.end ? "X" : "i", slice.name,
        fmt::format(R"("cat":{},"ts":{},{},"args":{})", json_text(slice.category).dump(),
                    microseconds(slice.start), extent, json_value(slice.details).dump()));
  }

  void add_arrow(std::string_view name, Moment from, Moment to) override {
    const auto end_at = [&](Moment moment) {
      return fmt::format(R"("cat":{},"id":{},"ts":{})", json_text(name).dump(), arrows_,
                         microseconds(moment.time));
    };
    ++arrows_;
    add(from.track, "s", name, end_at(from));
    add(to.track, "f", name, end_at(to) + R"(,"bp":"e")");
  }

  void finish() { write_("\n]}\n"); }

 private:
  void describe(Track track, const char* what, const Json& arguments) {
    add(track, "M", what, R"("args":)" + arguments.dump());
  }

  // Perfetto gives a thread id one track in the whole trace, and takes small ones for the kernel's.
  void add(Track track, const char* phase, std::string_view name, const std::string& rest) {
    const uint64_t process = track.is_on_device ? 2 : 1;
    write_(fmt::format(R"({}{{"ph":"{}","name":{},"pid":{},"tid":{},{}}})",
                       std::exchange(separator_, ",\n"), phase, json_text(name).dump(), process,
                       process * 1'000'000 + track.number, rest));
  }

  std::function<void(std::string_view)> write_;
  const char* separator_ = "\n";
  uint64_t arrows_ = 0;
};

}  // namespace

int export_trace(const ExportOptions& options) {
  const auto range = analysis::CallRange::parse(options.calls);
  ProgressBar progress;
  analysis::Input input(options.log, progress.callback());
  const auto draw = [&](std::function<void(std::string_view)> write) {
    ChromeTrace trace(input.header(), std::move(write));
    analysis::draw_timeline(input, range, trace);
    trace.finish();
  };
  if (options.output == "-" || options.output == "/dev/stdout") {
    draw(print);
    return finish_reading(input.reader());
  }
  OutputFile output(options.output, options.log);
  if (log::is_log(options.output)) output.fail("it is a log, which a trace would replace");
  std::ofstream file(output.draft());
  const auto require_good = [&] {
    if (!file) output.fail(std::strerror(errno));
  };
  require_good();
  draw([&](std::string_view text) {
    file << text;
    require_good();
  });
  file.close();
  require_good();
  output.commit();
  return finish_reading(input.reader());
}

}  // namespace hsarr::cli
