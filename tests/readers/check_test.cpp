#include "tests/readers/support.h"

namespace hsarr::test {
namespace {

class Check : public ReaderTest {
 protected:
  // Without the summary. Built logs leave their queue behind, so leaks are left out unless asked
  // for.
  Words findings(const Words& options = {}, bool has_leaks = false) const {
    const Outcome outcome = tool(Words{"check", log} + options);
    Words lines = lines_of(outcome.out);
    std::erase_if(lines, [](const std::string& line) { return line.find(": ") == line.npos; });
    EXPECT_EQ(outcome.status, lines.empty() ? 0 : 1) << outcome;
    std::erase_if(lines, [&](auto& line) { return !has_leaks && line.starts_with("leak"); });
    return lines;
  }

  Words findings_of(const std::string& mistake) {
    recorded(hsa_scenario({"misuse", mistake}));
    return findings({}, true);
  }
};

TEST_F(Check, FindsEachMistakeOfARealProgramAndNothingElse) {
  EXPECT_THAT(findings_of("none"), IsEmpty());
  EXPECT_THAT(findings_of("leak"),
              ElementsAre(StartsWith("leak: signal#1 was never destroyed. It was made by call 7 on "
                                     "thread main: hsa_signal_create(initial_value=1,")));
  EXPECT_THAT(findings_of("double-free"),
              ElementsAre(AllOf(StartsWith("double-destroy: alloc#1 was freed by call"),
                                HasSubstr("hsa_amd_memory_pool_free("))));
  EXPECT_THAT(findings_of("use-after-free"),
              ElementsAre(AllOf(StartsWith("use-after-destroy: alloc#1"),
                                HasSubstr("hsa_amd_memory_fill("))));
  EXPECT_THAT(findings_of("late"),
              ElementsAre("after-shut-down: thread main called hsa_signal_create when the runtime "
                          "was closed"));
}

TEST_F(Check, ALateCallGetsTheRuntimesAnswerAndItsLogReplays) {
  EXPECT_EQ(expect_faithful_replay(hsa_scenario({"misuse", "late"})), "0x100b\n");
}

TEST_F(Check, ADeadObjectIsReportedOnceForEachFunctionUntilItsHandleIsReused) {
  {
    LogBuilder builder(log);
    builder.make_queue();
    builder.make_signal(0x40);
    builder.call(Function::hsa_signal_destroy, {0x40});
    for (int i = 0; i < 3; ++i) builder.call(Function::hsa_signal_load_relaxed, {0x40});
    builder.ring({LogBuilder::packet(64, 0x40)});
    builder.call(Function::hsa_signal_destroy, {0x40}, HSA_STATUS_ERROR_INVALID_SIGNAL);
    builder.make_signal(0x40);
    builder.call(Function::hsa_signal_store_relaxed, {0x40});
    builder.call(Function::hsa_queue_destroy, {LogBuilder::kQueue});
    builder.call(Function::hsa_signal_store_relaxed, {LogBuilder::kDoorbell});
  }
  const std::string dead = "use-after-destroy: signal#1 was destroyed by call 3, and is used by ";
  EXPECT_THAT(findings(),
              ElementsAre(StartsWith(dead + "call 4"), StartsWith(dead + "call 7"),
                          StartsWith("double-destroy: signal#1 was destroyed by call 3, and again"),
                          StartsWith("use-after-destroy: queue#1.doorbell")));
}

TEST_F(Check, AHandleThatIsCountedMayBeDestroyedAsOftenAsItWasMade) {
  {
    LogBuilder builder(log);
    for (int i = 0; i < 2; ++i) builder.make_signal(0x40);
    for (int i = 0; i < 2; ++i) builder.call(Function::hsa_signal_destroy, {0x40});
    builder.allocate(0x10000, 4096);
    builder.release(0x10000);
    builder.call(Function::hsa_amd_pointer_info, {0x10000});
    builder.call(Function::hsa_memory_copy, {0x10010, 0x50000, 8});
  }
  EXPECT_THAT(findings({}, true), IsEmpty());
}

TEST_F(Check, NamesWhatIsWrongWithAPacket) {
  using Packet = hsa_kernel_dispatch_packet_t;
  const std::pair<std::string, void (*)(Packet&)> faults[] = {
      {"the type 9 does not exist", [](Packet& packet) { packet.header = 9; }},
      {"a fence has no valid scope", [](Packet& packet) { packet.header |= 3 << 9; }},
      {"the number of dimensions is 0", [](Packet& packet) { packet.setup = 0; }},
      {"workgroup_size_y is 0", [](Packet& packet) { packet.workgroup_size_y = 0; }},
      {"grid_size_x is 0", [](Packet& packet) { packet.grid_size_x = 0; }},
      {"grid_size_z is not 1", [](Packet& packet) { packet.grid_size_z = 2; }},
      {"kernel_object is null", [](Packet& packet) { packet.kernel_object = 0; }}};
  for (const auto& [text, spoil] : faults) {
    {
      LogBuilder builder(log);
      builder.make_queue();
      Packet bad = LogBuilder::packet();
      spoil(bad);
      builder.ring({LogBuilder::packet(), bad, bad});
    }
    EXPECT_THAT(findings(), ElementsAre(StartsWith("bad-packet: in packet 1 of queue#1, " + text)));
  }
}

TEST_F(Check, ALogThatStopsEarlyOrHasAGapSaysSoAndClaimsNoLeaks) {
  recorded(hsa_scenario({"ramp", "killed"}));
  EXPECT_THAT(findings({}, true), ElementsAre(StartsWith("truncated: the log ends before")));
  ASSERT_EQ(record(hsa_scenario({"ramp"}), {"--memory=none"}).status, 0);
  EXPECT_THAT(findings(), ElementsAre(StartsWith("gap: it was recorded with --memory=none")));
  std::filesystem::resize_file(log, std::filesystem::file_size(log) - 30);
  EXPECT_THAT(findings(), testing::Contains(AllOf(StartsWith("truncated:"), HasSubstr("at byte"))));
}

TEST_F(Check, SuppressionsAreReadAsPeopleSaveThem) {
  {
    LogBuilder builder(log);
    builder.make_signal(0x40, 5);
    builder.make_signal(0x80, 6);
  }
  for (const char* text :
       {"leak: initial_value=5", "\xef\xbb\xbfleak:^signal#1 \r\n", "# mine\rleak: signal#1 was\r",
        "\r\n\t\r\n # why\r\n  LEAK :  SIGNAL*value=5  \r\nuse_after_destroy: *\r\n\r\n"}) {
    write_file(other, text);
    EXPECT_THAT(findings({"--suppress", other}, true), ElementsAre(StartsWith("leak: signal#2")));
  }
  write_file(other, "leak: *");
  EXPECT_EQ(tool({"check", log, "--suppress", other}).out,
            "No findings in 2 calls; 2 suppressed.\n");
  const std::pair<std::string, const char*> refusals[] = {{"\nleek: signal", "line 2"},
                                                          {"leak:", "KIND: PATTERN"},
                                                          {std::string("l\0e\0", 4), "UTF-16"},
                                                          {std::string(2 << 20, '#'), "limit"}};
  for (const auto& [text, cause] : refusals) {
    write_file(other, text);
    EXPECT_THAT(tool({"check", log, "--suppress", other}), is_refusal(2, cause));
  }
  EXPECT_THAT(tool({"check", log, "--suppress", folder.path()}), is_refusal(2, "directory"));
  EXPECT_THAT(tool({"check", log, "--suppress", folder / "none"}), is_refusal(2, "No such file"));

  const Json first(lines_of(tool({"check", log, "--json"}).out).at(0));
  EXPECT_EQ(first["kind"].text, "leak");
  EXPECT_EQ(first["object"].text, "signal#1");
  EXPECT_EQ(first["call"].number, 1);
}

TEST_F(Check, TheBuiltInListHidesHipsLeftoversAndNotTheProgramsMemory) {
  {
    LogBuilder builder(log);
    builder.allocate(0x10000, 16384);
  }
  EXPECT_THAT(findings({"--suppress", "hip"}, true), SizeIs(1));
  if (!has_hip()) GTEST_SKIP() << "HIP is not installed";
  recorded(hip({"threads", "launches", "streams", "callbacks", "fills", "variables"}));
  EXPECT_THAT(tool({"check", log}).out, HasSubstr("--suppress hip"));
  EXPECT_THAT(findings({"--suppress", "hip"}, true), IsEmpty());
  // One of HIP's buffers has a size that follows the number of GPUs.
  machine = with_standin(3);
  recorded(hip({"launches"}));
  EXPECT_THAT(findings({"--suppress", "hip"}, true), IsEmpty());
}

TEST_F(Check, HipsBuffersAreKnownByTheirCompanyAndNotByTheirSize) {
  {
    LogBuilder builder(log);
    builder.allocate(0x100000, 777);  // a device's two staging buffers, and its signal
    builder.allocate(0x200000, 777);
    builder.make_signal(0x10);
    builder.make_queue();
    builder.allocate(0x300000, 1048576);  // the program's
    builder.allocate(0x500000, 4321);     // a stream's, and its pool of signals
    for (const Word signal : {0x20, 0x30, 0x40, 0x50}) builder.make_signal(signal);
    builder.allocate(0x600000, 777);   // one more staging buffer
    builder.allocate(0x700000, 4321);  // the program's, though an event's signal follows
    builder.make_signal(0x60);
  }
  write_file(other, "leak: ^queue#\n");
  EXPECT_THAT(findings({"--suppress", "hip", "--suppress", other}, true),
              ElementsAre(HasSubstr("alloc#3,"), HasSubstr("alloc#6,")));
}

}  // namespace
}  // namespace hsarr::test
