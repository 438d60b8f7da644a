// hsarr export: a log's timeline in Chrome's trace event format.
#include <fmt/core.h>

#include <fstream>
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

class ChromeTrace : public analysis::TimelineSink {
 public:
  ChromeTrace(const log::Header& header, std::function<void(std::string_view)> write)
      : write_(std::move(write)) {
    write_(R"({"displayTimeUnit":"ns","traceEvents":[)");
    describe({false}, "process_name", JsonObject().text("name", header.program));
    describe({true}, "process_name", JsonObject().text("name", "queues"));
    for (const bool is_on_device : {false, true}) {
      describe({is_on_device}, "process_sort_index",
               JsonObject().number("sort_index", is_on_device));
    }
  }

  void add_track(Track track, const std::string& name) override {
    describe(track, "thread_name", JsonObject().text("name", name));
    describe(track, "thread_sort_index", JsonObject().number("sort_index", track.number));
  }

  void add_slice(const analysis::Slice& slice) override {
    JsonObject event = event_on(slice.track, slice.end ? "X" : "i", slice.name);
    event.text("cat", slice.category).json("ts", microseconds(slice.start));
    if (slice.end) {
      event.json("dur", microseconds(*slice.end - slice.start));
    } else {
      event.text("s", "t");
    }
    add(event.json("args", to_json(slice.details)));
  }

  void add_arrow(std::string_view name, Moment from, Moment to) override {
    const auto end_at = [&](Moment moment, const char* phase) {
      JsonObject event = event_on(moment.track, phase, name);
      return event.text("cat", name).number("id", arrows_).json("ts", microseconds(moment.time));
    };
    ++arrows_;
    add(end_at(from, "s"));
    add(end_at(to, "f").text("bp", "e"));
  }

  void finish() { write_("\n]}\n"); }

 private:
  // Perfetto gives a thread id one track in the whole trace, and takes small ones for the kernel's.
  static JsonObject event_on(Track track, const char* phase, std::string_view name) {
    const uint64_t process = track.is_on_device ? 2 : 1;
    JsonObject event;
    event.text("ph", phase).text("name", name).number("pid", process);
    return event.number("tid", process * 1'000'000 + track.number);
  }

  void describe(Track track, const char* what, const JsonObject& arguments) {
    add(event_on(track, "M", what).json("args", arguments.str()));
  }

  void add(const JsonObject& event) {
    write_(std::exchange(separator_, ",\n"));
    write_(event.str());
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
