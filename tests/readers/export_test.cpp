#include "tests/readers/support.h"

namespace hsarr::test {
namespace {

class Export : public ReaderTest {
 protected:
  Json events(const Words& options = {}) const {
    const Outcome outcome = tool(Words{"export", log, "-o", other} + options);
    EXPECT_EQ(outcome.status, 0) << outcome;
    return Json(read_file(other))["traceEvents"];
  }

  // `FROM -> TO`, by the names of the slices that each arrow's ends are in.
  static Words arrows(const Json& all) {
    const std::vector<Json> slices = all.with("ph", "X");
    const auto slice_at = [&](const Json& end) {
      std::string name = "nothing";
      for (const Json& slice : slices) {
        const double into = end["ts"].number - slice["ts"].number;
        if (slice["tid"].number == end["tid"].number && into >= 0 && into < slice["dur"].number) {
          name = slice["name"].text;
        }
      }
      return name;
    };
    const std::vector<Json> starts = all.with("ph", "s");
    const std::vector<Json> ends = all.with("ph", "f");
    Words found;
    for (size_t i = 0; i < starts.size(); ++i) {
      EXPECT_EQ(starts[i]["id"].number, ends.at(i)["id"].number);
      EXPECT_LE(starts[i]["ts"].number, ends[i]["ts"].number);
      found.push_back(slice_at(starts[i]) + " -> " + slice_at(ends[i]));
    }
    return found;
  }
};

TEST_F(Export, HasATrackForEachThreadAndQueueAndArrowsFromLaunchToKernelToWait) {
  recorded(hsa_scenario({"ramp"}));
  const Json all = events();
  Words tracks;
  for (const Json& track : all.with("name", "thread_name")) {
    tracks.push_back(track["args"]["name"].text);
  }
  EXPECT_THAT(tracks, ElementsAre("thread main", "queue#1 on gpu0"));
  EXPECT_EQ(all.with("cat", "call").size(), dumped("", {"--json"}).size());
  EXPECT_THAT(arrows(all), ElementsAre("hsa_signal_store_screlease -> write_ramp",
                                       "write_ramp -> hsa_signal_wait_scacquire"));
  EXPECT_EQ(tool({"export", log, "-o", "-"}).out, read_file(other));
  EXPECT_THAT(events({"--calls", "3-5"}).with("cat", "call"), SizeIs(3));
}

TEST_F(Export, WorkFollowsItsQueueAndABarriersSignalLeadsToTheWait) {
  {
    LogBuilder builder(log, {});
    builder.make_queue("_Z5saxpyPf");
    builder.ring({LogBuilder::packet()});
    hsa_kernel_dispatch_packet_t barrier{};
    barrier.header = HSA_PACKET_TYPE_BARRIER_AND;
    barrier.completion_signal = {0x40};
    builder.ring({barrier});
    builder.on(1).wait(0x40, 300);
    builder.ring({LogBuilder::packet()});
    builder.call(Function::hsa_signal_wait_relaxed, {0x40}, 0, {}, 0);
  }
  const Json all = events();
  EXPECT_THAT(arrows(all), ElementsAre("hsa_signal_store_screlease -> saxpy(float*)",
                                       "saxpy(float*) -> hsa_signal_wait_scacquire",
                                       "hsa_signal_store_screlease -> saxpy(float*)"));
  const std::vector<Json> kernels = all.with("cat", "kernel");
  ASSERT_THAT(kernels, SizeIs(2));
  EXPECT_DOUBLE_EQ(kernels[0]["dur"].number, 0.3);
  EXPECT_EQ(kernels[1]["args"]["duration"].text, "never seen to end");
  EXPECT_EQ(all.with("name", "hsa_signal_wait_relaxed").at(0)["args"]["state"].text, "unfinished");
}

TEST_F(Export, ACopyIsDrawnAfterTheKernelThatItDependsOn) {
  {
    LogBuilder builder(log);
    builder.make_queue();
    builder.ring({LogBuilder::packet(64, 0x40)});
    builder.call(Function::hsa_amd_memory_async_copy, {0, 0, 0, 0, 8, 1, 0, 0x80}, 0,
                 {{log::input_of(6), raw(Word{0x40})}});
    builder.event(Event::work, {2}, {{log::input_of(5), raw(code::Transfer{.extent = {8}})}});
    builder.call(Function::hsa_signal_load_relaxed, {0x40});
    builder.call(Function::hsa_signal_load_relaxed, {0x80});
    builder.event(Event::work_time, {400, 1}, {{log::input_of(2), raw(Word{1})}});
    builder.event(Event::work_time, {50, 1}, {{log::input_of(2), raw(Word{2})}});
  }
  const Json all = events();
  EXPECT_NEAR(all.with("cat", "copy").at(0)["ts"].number,
              all.with("cat", "kernel").at(0)["ts"].number + 0.4, 1e-6);
}

}  // namespace
}  // namespace hsarr::test
