// dump and stats, and what all the readers have in common.
#include <random>

#include "tests/readers/support.h"

namespace hsarr::test {
namespace {

class Readers : public ReaderTest {
 protected:
  std::vector<Words> commands() const {
    return {{"dump", log},
            {"stats", log},
            {"check", log},
            {"diff", log, log},
            {"export", log, "-o", "-"},
            {"trim", log, "-o", folder / "trimmed"}};
  }

  void write_sample(const std::string& name = "_Z5saxpyPf") const {
    LogBuilder builder(log, {.exited = true, .program = name});
    builder.make_queue(name);
    builder.make_signal(0x40);
    builder.allocate(0x10000, 4096);
    builder.allocate(0x20000, 1024);
    builder.on(1).ring({LogBuilder::packet(64, 0x40)}, 0x10008);
    builder.call(Function::hsa_signal_load_relaxed, {0x40}, 1,
                 {{log::Piece::repeat, raw(Word{1000})}},
                 log::RawRecord::kReturned | log::RawRecord::kFolded);
    builder.wait(0x40, 700);
    builder.on(0).release(0x10000);
    builder.call(Function::hsa_executable_freeze, {}, HSA_STATUS_ERROR, {{log::input_of(1), name}});
    builder.event(Event::gap, {}, {{log::input_of(0), name}});
  }

  std::vector<int> numbers(const Words& filters) const {
    std::vector<int> found;
    for (const std::string& line : dumped("", Words{"--json"} + filters)) {
      found.push_back(static_cast<int>(Json(line)["call"].number));
    }
    return found;
  }
};

TEST_F(Readers, DumpFilters) {
  write_sample();
  EXPECT_THAT(numbers({"-f", "POOL*free", "-f", "create$"}), ElementsAre(1, 2, 1007));
  EXPECT_THAT(numbers({"-f", "^signal"}), IsEmpty());
  EXPECT_THAT(numbers({"--thread", "main.1"}), ElementsAre(5, 6, 1006));
  EXPECT_THAT(numbers({"--thread", "1", "-f", "wait"}), ElementsAre(1006));
  EXPECT_THAT(numbers({"--object", "queue#1"}), ElementsAre(1, 5));
  EXPECT_THAT(numbers({"--object", "signal#1"}), ElementsAre(2, 5, 6, 1006));
  EXPECT_THAT(numbers({"--failed"}), ElementsAre(1008));
  EXPECT_THAT(numbers({"--calls", "500-1006"}), ElementsAre(6, 1006));
  EXPECT_THAT(numbers({"--calls", "-2"}), ElementsAre(1, 2));
  EXPECT_THAT(tool({"dump", log, "--calls", "9-3"}), is_refusal(2, "7-20"));
}

TEST_F(Readers, DumpShowsRepeatsDemangledKernelsAndNesting) {
  write_sample();
  EXPECT_THAT(dumped("[1000 times]"), ElementsAre(HasSubstr("hsa_signal_load_relaxed")));
  EXPECT_THAT(dumped("-- dispatch", {"--object", "alloc#1"}),
              ElementsAre(HasSubstr("saxpy, grid 64x1x1, workgroup 64x1x1, arguments "
                                    "(alloc#1+0x8)")));
  const Json poll(dumped("load", {"--json"}).at(0));
  EXPECT_EQ(poll["repeat"].number, 1000);
  EXPECT_THAT(poll.keys, ElementsAre("kind", "call", "thread", "lineage", "owner", "depth", "start",
                                     "end", "repeat", "state", "function", "args", "result"));

  log = source_path("fixtures/logs/format1-rocminfo-rocr5.2.3.hsarr");
  const size_t outer = dumped("hsa_iterate_agents(").at(0).find("hsa_");
  EXPECT_EQ(dumped("agent_callback(").at(0).find("->"), outer + 2);
  EXPECT_EQ(dumped("hsa_agent_get_info(").at(0).find("hsa_"), outer + 4);
}

TEST_F(Readers, StatsAddUp) {
  write_sample();
  const Json all(tool({"stats", log, "--json"}).out);
  EXPECT_EQ(all["calls"].number, 1008);
  EXPECT_EQ(all["failures"].number, 1);
  EXPECT_EQ(all["threads"].number, 2);
  EXPECT_EQ(all["functions"].with("name", "hsa_signal_load_relaxed").at(0)["count"].number, 1000);
  EXPECT_EQ(all["functions"].with("name", "hsa_amd_memory_pool_allocate").at(0)["time"].number,
            200);
  EXPECT_EQ(all["kernels"].with("name", "saxpy(float*)").at(0)["time"].number, 700);
  EXPECT_EQ(all["peak_memory"].number, 5120);
  EXPECT_EQ(all["file_size"].number, std::filesystem::file_size(log));
  EXPECT_THAT(all["gaps"].items, SizeIs(1));
  EXPECT_THAT(tool({"stats", log}).out, HasSubstr("1008 calls on 2 threads"));

  recorded(hsa_scenario({"round-trip"}));
  const Json real(tool({"stats", log, "--json"}).out);
  EXPECT_EQ(real["copies"].with("name", "host to device").at(0)["bytes"].number, 1024);
  EXPECT_EQ(real["copies"].with("name", "device to host").at(0)["count"].number, 2);
  EXPECT_EQ(real["space"].with("name", "code objects").at(0)["bytes"].number,
            std::filesystem::file_size(build_path("fixtures/programs/kernels/kernels.co")));
}

TEST_F(Readers, StatsSetProbesApartFromFailures) {
  {
    constexpr Word kRoom = 0x5000;
    LogBuilder builder(log);
    const auto ask = [&](Word answer, hsa_status_t status) {
      builder.call(Function::hsa_executable_symbol_get_info,
                   {0x10, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_IS_CONST, answer}, status);
    };
    for (int i = 0; i < 3; ++i) ask(kRoom, HSA_STATUS_ERROR_INVALID_ARGUMENT);
    ask(0, HSA_STATUS_ERROR_INVALID_ARGUMENT);
    ask(kRoom, HSA_STATUS_ERROR_INVALID_EXECUTABLE_SYMBOL);
    builder.call(Function::hsa_executable_get_symbol_by_name, {},
                 HSA_STATUS_ERROR_INVALID_SYMBOL_NAME);
    builder.make_queue();
    builder.ring({LogBuilder::packet()});
  }
  const Json all(tool({"stats", log, "--json"}).out);
  EXPECT_EQ(all["failures"].number, 6);
  EXPECT_EQ(all["probes"].number, 4);
  EXPECT_EQ(all["functions"].with("name", "hsa_executable_symbol_get_info").at(0)["probes"].number,
            3);
  EXPECT_EQ(all["kernels"].items.at(0)["timed"].number, 0);
  EXPECT_THAT(tool({"stats", log}).out, AllOf(HasSubstr("; 2 failed, not counting 4 probes\n"),
                                              HasSubstr("These times leave out 1 piece of work")));
}

TEST_F(Readers, PacketsThatAPlainStoreRangAreShownDrawnAndPlayed) {
  recorded(hsa_scenario({"plain-barriers"}));
  EXPECT_THAT(dumped("plain_ring(queue=queue#1)"), SizeIs(2));
  EXPECT_THAT(dumped("packet {index="), SizeIs(2));
  const Json trace(tool({"export", log, "-o", "-"}).out);
  EXPECT_THAT(trace["traceEvents"].with("cat", "packet"), SizeIs(2));
  EXPECT_EQ(tool({"check", log}).status, 0);
  const Outcome played = tool({"play", log});
  EXPECT_EQ(played.status, 0) << played;
  EXPECT_EQ(played.err, "");
}

TEST_F(Readers, NamesStayText) {
  write_sample("usual");
  std::filesystem::rename(log, other);
  write_sample("a\"\\\033[2J\xff\n");
  for (const Words& command :
       {Words{"dump", log}, {"stats", log}, {"check", log}, {"diff", log, other}}) {
    EXPECT_THAT(tool(command).out, AllOf(HasSubstr(R"(a"\\x1b[2J\xff\x0a)"), Not(HasSubstr("\033")),
                                         Not(HasSubstr("\xff"))));
    const std::string lines = tool(command + Words{"--json"}).out;
    EXPECT_THAT(lines, HasSubstr(R"(a\"\\\\x1b[2J\\xff\\x0a)"));
    for (const std::string& line : lines_of(lines)) EXPECT_THAT(Json(line).keys, Not(IsEmpty()));
  }
  const Json trace(tool({"export", log, "-o", "-"}).out);
  EXPECT_EQ(trace["traceEvents"].with("cat", "kernel").at(0)["name"].text, R"(a"\\x1b[2J\xff\x0a)");
}

TEST_F(Readers, ATerminalGetsColourUnlessItIsRefused) {
  write_sample();
  const std::string command = "'" + hsarr() + "' dump '" + log + "'";
  const Words on_a_terminal{"TERM=xterm", "script", "-qec", command, "/dev/null"};
  EXPECT_THAT(run(Words{"env", "NO_COLOR="} + on_a_terminal).out, HasSubstr("\033[31m"));
  EXPECT_THAT(run(Words{"env", "NO_COLOR=1"} + on_a_terminal).out,
              AllOf(HasSubstr("hsa_queue_create"), Not(HasSubstr("\033"))));
}

TEST_F(Readers, TroubleIsStatusTwoAndDamageIsStatusOne) {
  for (const Words& command : commands()) EXPECT_THAT(tool(command), is_refusal(2, "No such file"));
  write_file(log, "not a log, but some text\n");
  for (const Words& command : commands()) EXPECT_THAT(tool(command), is_refusal(2, "not an hsarr"));
  write_sample();
  for (const Words& command : commands()) {
    EXPECT_THAT(run(Words{"sh", "-c", "exec \"$@\" >/dev/full", "sh", hsarr()} + command),
                is_refusal(2, "No space"));
  }
  const std::string bytes = read_file(log);
  write_file(log, std::string(bytes).replace(bytes.size() / 2, 8, "spoilage"));
  for (const Words& command : commands()) {
    const Outcome outcome = tool(command);
    EXPECT_EQ(outcome.status, 1) << command[0];
    EXPECT_THAT(outcome.out + outcome.err, HasSubstr("is damaged")) << command[0];
  }
}

TEST_F(Readers, AnOutputNeverReplacesTheInputAndAFailureLeavesWhatWasThere) {
  write_sample();
  const std::string bytes = read_file(log);
  std::filesystem::create_symlink(log, folder / "symbolic");
  std::filesystem::create_hard_link(log, folder / "hard");
  for (const char* command : {"export", "trim"}) {
    for (const std::string& output : {log, folder / "symbolic", folder / "hard"}) {
      EXPECT_THAT(tool({command, log, "-o", output}), is_refusal(2, "the log that is being read"));
    }
    EXPECT_THAT(tool({command, log, "-o", folder / "no/such"}), is_refusal(2, "No such file"));
    write_file(other, "precious");
    EXPECT_THAT(
        run({"sh", "-c", "ulimit -f 1; exec \"$@\"", "sh", hsarr(), command, log, "-o", other}),
        is_refusal(2, "too large"));
    EXPECT_EQ(read_file(other), "precious");
  }
  EXPECT_EQ(read_file(log), bytes);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 4);
}

// Few values, so that the records meet each other's objects.
void write_nonsense(LogBuilder& builder, std::mt19937_64& random) {
  constexpr Word kValues[] = {0,
                              1,
                              2,
                              4,
                              64,
                              LogBuilder::kQueue,
                              LogBuilder::kDoorbell,
                              LogBuilder::kKernel,
                              0x10000,
                              0x10001'0002,
                              UINT64_MAX};
  const auto words = [&](size_t count) {
    std::vector<Word> drawn(count);
    for (Word& word : drawn) word = kValues[random() % std::size(kValues)];
    return drawn;
  };
  const auto some = [&] { return std::string(log::bytes_of_all(words(random() % 3 * 9 + 1))); };
  builder.make_queue();
  for (int i = 0; i < 600; ++i) {
    LogBuilder::Pieces pieces;
    for (size_t param = 0; param < api::kMaxParams; ++param) {
      if (random() % 4 != 0) pieces.push_back({log::input_of(param), some()});
      if (random() % 4 != 0) pieces.push_back({log::output_of(param), some()});
    }
    if (random() % 8 == 0) pieces.push_back({log::Piece::packets, some()});
    if (random() % 8 == 0) pieces.push_back({log::Piece::doorbell, some()});
    builder.on(random() % 3).call(Function(random() % api::kFunctionCount), words(10), 0, pieces);
    builder.event(Event(random() % size_t(Event::count)), words(8), pieces);
    if (random() % 4 == 0) builder.ring({LogBuilder::packet(64, words(1)[0])}, words(1)[0]);
  }
}

TEST_F(Readers, RecordsThatMakeNoSenseAreStillRead) {
  for (const int seed : {1, 2, 3, 4}) {
    std::mt19937_64 random(seed);
    for (const std::string& path : {log, other}) {
      LogBuilder builder(path);
      write_nonsense(builder, random);
    }
    std::vector<Words> all = commands();
    all.push_back({"diff", log, other});
    all.push_back({"trim", log, "-o", other, "-n", "100", "--scrub"});
    for (const Words& command : all) EXPECT_LE(tool(command).status, 1) << seed << command[0];
  }
}

// Polling a hung GPU, with a changing answer that cannot be folded. The records, at 80 bytes each,
// would not fit within the limit.
TEST_F(Readers, MemoryDoesNotGrowWithTheCallsAndAClosedPipeIsQuiet) {
  {
    LogBuilder builder(log);
    builder.make_signal(0x40);
    for (Word i = 0; i < 200'000; ++i) builder.call(Function::hsa_signal_wait_relaxed, {0x40}, i);
    builder.call(Function::hsa_signal_destroy, {0x40});
  }
  for (const Words& command : commands()) {
    const Outcome outcome =
        run(Words{"sh", "-c", "ulimit -d 14000; exec \"$@\" >/dev/null", "sh", hsarr()} + command);
    EXPECT_EQ(outcome.status, 0) << command[0] << outcome;
  }

  for (const char* script : {"\"$@\" | head -c 1", "trap '' PIPE; \"$@\" | head -c 1"}) {
    for (const Words& command : {commands()[0], commands()[4]}) {
      const Outcome outcome = run(Words{"sh", "-c", script, "sh", hsarr()} + command);
      EXPECT_EQ(outcome.err, "");
      EXPECT_THAT(outcome.out, SizeIs(1));
    }
  }
}

}  // namespace
}  // namespace hsarr::test
