#include "core/log/reader.h"
#include "tests/readers/support.h"

namespace hsarr::test {
namespace {

class Trim : public ReaderTest {
 protected:
  Json trim(const Words& options) const {
    const Outcome outcome = tool(Words{"trim", log, "-o", other, "--json"} + options);
    EXPECT_EQ(outcome.status, 0) << outcome;
    return Json(outcome.out);
  }

  size_t kernels_played() const {
    const Outcome played =
        tool({"play", other, "--tool", build_path("fixtures/tracer/libhsarr-tracer.so")});
    EXPECT_EQ(played.status, 0) << played;
    const Words lines = lines_of(played.err);
    return std::count_if(lines.begin(), lines.end(),
                         [](auto& line) { return line.find("kernel took") != line.npos; });
  }

  static std::string decompressed(const std::string& path) {
    log::ChunkStream stream(path);
    std::string bytes;
    for (log::Message message; stream.next(message) == log::ChunkStream::Result::message;) {
      bytes += log::bytes_of_all(message.words);
    }
    return bytes;
  }
};

TEST_F(Trim, AWholeCopyReadsAndReplaysAsTheLogDoes) {
  const Words program = hsa_scenario({"round-trip"});
  const std::string output = record(program).out;
  EXPECT_EQ(trim({"-n", "2"})["cut"].number, 0);
  EXPECT_EQ(tool({"dump", other}).out, tool({"dump", log}).out);
  EXPECT_EQ(tool(Words{"replay", other, "--"} + program).out, output);

  trim({"--no-data"});
  EXPECT_THAT(tool({"check", other}).out, HasSubstr("gap: it was trimmed with --no-data"));
  EXPECT_THAT(
      Json(tool({"stats", other, "--json"}).out)["space"].with("name", "what devices wrote"),
      IsEmpty());
  EXPECT_EQ(kernels_played(), 2);
}

TEST_F(Trim, ACopyOfATruncatedLogDoesNotPassForWhole) {
  const Words program = hsa_scenario({"round-trip"});
  recorded(program);
  const std::string bytes = read_file(log);
  write_file(log, bytes.substr(0, bytes.size() - 1));
  trim({});
  EXPECT_THAT(tool({"check", other}).out, HasSubstr("gap: it is a copy of a log that was trunc"));
  EXPECT_THAT(tool(Words{"replay", other, "--"} + program).err, HasSubstr("truncated or damaged"));
}

TEST_F(Trim, TheFirstDispatchesPlay) {
  recorded(hsa_scenario({"round-trip"}));
  for (const size_t count : {0, 1}) {
    EXPECT_EQ(trim({"--dispatches", std::to_string(count)})["dispatches"].number, count);
    EXPECT_EQ(kernels_played(), count);
  }
  for (const char* count : {"-1", "1.5", "99999999999999999999"}) {
    EXPECT_THAT(tool({"trim", log, "-o", other, "-n", count}), is_refusal(2, "whole number"));
  }
}

TEST_F(Trim, AThreadedHipLogPlaysWhereverItIsCut) {
  if (!has_hip()) GTEST_SKIP() << "HIP is not installed";
  recorded(hip({"threads", "fills", "streams"}));
  for (const size_t count : {1, 2, 3, 5, 7, 10, 12}) {
    const Json kept = trim({"-n", std::to_string(count), "--scrub"});
    EXPECT_EQ(kept["dispatches"].number, count);
    EXPECT_LT(kept["file_size"].number, std::filesystem::file_size(log));
    const Outcome played = tool({"play", other});
    EXPECT_EQ(played.status, 0) << played;
  }
}

TEST_F(Trim, CutsWithinARingAndKeepsTheDurationOfWhatItKeeps) {
  {
    LogBuilder builder(log);
    builder.make_queue();
    builder.ring({LogBuilder::packet(1), LogBuilder::packet(2), LogBuilder::packet(3)});
    builder.wait(0x40);
    builder.event(Event::work_time, {70, 0}, {{log::input_of(2), raw(Word{1}) + raw(Word{2})}});
  }
  trim({"-n", "2"});
  const Json ring(lines_of(tool({"dump", other, "--json"}).out).back());
  EXPECT_EQ(ring["args"]["value"].number, 1);
  EXPECT_THAT(ring["packets"].items, SizeIs(2));
  EXPECT_EQ(Json(tool({"stats", other, "--json"}).out)["kernels"].items.at(0)["time"].number, 140);
}

TEST_F(Trim, KeepsAKernelsNameThatALaterRingLoggedFirst) {
  {
    LogBuilder builder(log);
    builder.make_queue();
    const std::string packet = raw(LogBuilder::packet());
    for (const uint32_t thread : {0, 1}) {
      builder.on(thread).lasting(1000).call(
          Function::hsa_signal_store_screlease, {LogBuilder::kDoorbell, thread}, 0,
          {{log::Piece::packets, raw(Word{thread}) + raw(Word{thread}) + packet}});
    }
    builder.event(Event::kernel, {LogBuilder::kKernel}, {{log::input_of(1), "named_late"}});
    for (const uint32_t thread : {1, 0}) {
      builder.on(thread).event(Event::work, {2 - thread, thread, LogBuilder::kQueue},
                               {{log::input_of(3), packet}});
    }
  }
  EXPECT_EQ(trim({"-n", "1"})["dispatches"].number, 1);
  EXPECT_THAT(tool({"dump", other}).out, HasSubstr("dispatch named_late"));
}

TEST_F(Trim, ScrubbingRemovesUuidsAndTheLogStillReplays) {
  const std::string output = record({"rocminfo"}).out;
  const std::string uuid = output.substr(output.find("GPU-"), 20);
  ASSERT_THAT(decompressed(log), HasSubstr(uuid));
  trim({"--scrub"});
  EXPECT_EQ(decompressed(other).find(uuid), std::string::npos);
  EXPECT_EQ(tool({"replay", other, "--", "rocminfo"}).out,
            std::string(output).replace(output.find(uuid), uuid.size(), "GPU-0100000000000000"));
}

TEST_F(Trim, ScrubbingRemovesPathsFromTextsAndVariables) {
  const std::string uri = "file:///nfs/node17/ada l/app#offset=4096&size=99";
  {
    LogBuilder builder(log, {.environment = {"ROCR_VISIBLE_DEVICES=1,GPU-DEADbeef"}});
    builder.call(Function::hsa_ven_amd_loader_loaded_code_object_get_info,
                 {1, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI}, 0,
                 {{log::output_of(2), uri}});
    builder.call(Function::hsa_executable_freeze, {}, 0, {{log::input_of(1), "-dir=ada/node17"}});
  }
  trim({"--scrub"});
  EXPECT_THAT(tool({"dump", other}).out,
              AllOf(HasSubstr("file:///xxx/xxxxxx/xxxxx/xxx#offset=4096&size=99"),
                    HasSubstr("\"-dir=xxx/xxxxxx\""), HasSubstr("DEVICES=1,GPU-01000000\n")));
}

TEST_F(Trim, ScrubbingRemovesPathsFromCodeObjectsWhichStillLoad) {
  std::string code = read_file(build_path("fixtures/programs/kernels/kernels.co"));
  const std::string path = "/home/ada/k.cl";
  write_file(folder / "with-path.co", code.replace(code.find("clang version"), path.size(), path));
  recorded(hsa_scenario({"tight", folder / "with-path.co"}));
  ASSERT_NE(decompressed(log).find(path), std::string::npos);
  EXPECT_EQ(trim({"--scrub"})["code_changed"].number, 1);
  EXPECT_EQ(decompressed(other).find("/ada"), std::string::npos);
  ASSERT_NE(decompressed(log).find("with-path.co"), std::string::npos) << "in its URI";
  EXPECT_EQ(decompressed(other).find("with-path.co"), std::string::npos);
  const Outcome played = tool({"play", other});
  EXPECT_EQ(played.status, 0) << played;
}

}  // namespace
}  // namespace hsarr::test
