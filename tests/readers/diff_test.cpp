#include "tests/readers/support.h"

namespace hsarr::test {
namespace {

class Diff : public ReaderTest {
 protected:
  // `FIELD: A B` for the first difference, or `equal`.
  static std::string verdict(const std::string& a, const std::string& b,
                             const Words& options = {}) {
    const Outcome outcome = tool(Words{"diff", a, b, "--json"} + options);
    const Json found(outcome.out);
    EXPECT_EQ(outcome.status, found["equal"].number == 1 ? 0 : 1) << outcome;
    if (outcome.status == 0) return "equal";
    const Json& first = found["differences"].items.at(0);
    if (first["a"].keys.empty()) return "only in B: " + first["b"]["text"].text;
    if (first["b"].keys.empty()) return "only in A: " + first["a"]["text"].text;
    return first["field"].text + ": " + first["a"]["value"].text + " " + first["b"]["value"].text;
  }

  // Of a log that is written twice, and told which time it is.
  std::string verdict(const std::function<void(LogBuilder&, bool is_second)>& write,
                      const Words& options = {}) const {
    for (const bool is_second : {false, true}) {
      LogBuilder builder(is_second ? other : log);
      builder.make_queue();
      write(builder, is_second);
    }
    return verdict(log, other, options);
  }
};

TEST_F(Diff, ShowsTheFirstFieldThatARealProgramChanged) {
  const std::string usual = recorded(hsa_scenario({"ramp"}));
  const auto with = [&](const char* change) {
    return verdict(usual, recorded(hsa_scenario({"ramp", change})));
  };
  EXPECT_EQ(with("nothing"), "equal");
  EXPECT_EQ(with("scalar"), "argument 2 (base): 7 8");
  EXPECT_EQ(with("buffer"), "argument 1 (data): alloc#2 alloc#3");
  EXPECT_EQ(with("kernel"), "kernel: write_ramp add_one");
  EXPECT_THAT(with("extra"), StartsWith("only in B: dispatch add_one"));
  EXPECT_THAT(with("missing"), StartsWith("only in A: dispatch write_ramp"));
  EXPECT_EQ(with("grid"), "grid_size_x: 256 512");
  EXPECT_THAT(tool({"diff", usual, log}).out,
              HasSubstr("first difference: grid_size_x is 256 in A, and 512 in B\n"));
}

TEST_F(Diff, ShowsAChangedCopyButNotTheAddressesInOne) {
  const std::string usual = recorded(hsa_scenario({"round-trip"}));
  EXPECT_EQ(verdict(usual, recorded(hsa_scenario({"round-trip", "size"}))), "size: 1024 4");
  EXPECT_THAT(verdict(usual, recorded(hsa_scenario({"round-trip", "data"}))),
              StartsWith("the hash of the data sent"));
  EXPECT_EQ(verdict(usual, log, {"--ignore", "data"}), "equal");
  for (const char* scenario : {"pointer", "tour", "handler"}) {
    const std::string first = recorded(hsa_scenario({scenario}));
    EXPECT_EQ(verdict(first, recorded(hsa_scenario({scenario}))), "equal") << scenario;
  }
}

TEST_F(Diff, RunsOfAThreadedHipProgramAreEqual) {
  if (!has_hip()) GTEST_SKIP() << "HIP is not installed";
  const Words program =
      hip({"threads", "pinned-threads", "polling", "stored-pointer", "callbacks"});
  const std::string first = recorded(program);
  EXPECT_EQ(verdict(first, recorded(Words{"env", "KFD_STANDIN_KERNEL_US=300"} + program)), "equal");
  EXPECT_THAT(verdict(first, recorded(program + Words{"launches"})), StartsWith("only in B: "));
}

TEST_F(Diff, ComparesWhatKernelsWroteExceptAddressesAndStaleMemory) {
  const auto results = [&](Word first, Word second, bool is_reused = false) {
    return verdict([&](LogBuilder& builder, bool is_second) {
      const Word base = is_second ? 0x10000 : 0x20000;
      if (is_reused) builder.allocate(base, 4096);
      if (is_reused) builder.release(base);
      builder.allocate(base, 4096);
      builder.ring({LogBuilder::packet()}, base);
      builder.wait(0x40);
      builder.wrote(base, raw(Word{1}) + raw(is_second ? second : first));
    });
  };
  EXPECT_EQ(results(5, 6), "the result at byte 8 of alloc#1: 5 6");
  EXPECT_THAT(results(api::to_word(2.0F), api::to_word(2.5F)),
              testing::EndsWith(": 1073741824 (or 2.0) 1075838976 (or 2.5)"));
  EXPECT_EQ(results(0x7f00'1234'5000, 0x7f99'8765'4000), "equal");
  EXPECT_EQ(results(5, 6, true), "equal");
  EXPECT_THAT(tool({"diff", log, other}).out, StartsWith("Note: the data differs"));
}

TEST_F(Diff, ComparesTheLastOfManyResultsAndAllocations) {
  const auto last = [&](Word result, Word size) {
    return verdict([&](LogBuilder& builder, bool is_second) {
      constexpr Word kCount = 17'000;
      for (Word i = 1; i <= kCount; ++i) {
        const bool is_changed = is_second && i == kCount;
        builder.on(i % 2).allocate(i << 32, 4096 + i);
        builder.ring({LogBuilder::packet()}, i << 32);
        builder.wait(0x40);
        builder.wrote(i << 32, raw(is_changed ? result : Word{5}));
      }
      builder.allocate(0x10000, is_second ? size : 64);
    });
  };
  EXPECT_THAT(last(6, 64), testing::EndsWith(": 5 6"));
  EXPECT_NE(last(5, 128), "equal");
}

TEST_F(Diff, SetUpMayFallToAnyThreadButAThreadsOwnOrderCounts) {
  const auto threads = [&](bool changes_order) {
    return verdict([&](LogBuilder& builder, bool is_second) {
      builder.on(is_second ? 1 : 2).ring({LogBuilder::packet(1000)});
      builder.make_signal(0x40);
      for (const uint32_t thread : {1 + is_second, 2 - is_second}) {
        const uint32_t swapped = changes_order && is_second && thread == 2;
        builder.on(thread).ring({LogBuilder::packet(10 * thread + swapped)});
        builder.ring({LogBuilder::packet(10 * thread + 1 - swapped)});
      }
    });
  };
  EXPECT_EQ(threads(false), "equal");
  EXPECT_EQ(threads(true), "grid_size_x: 20 21");
}

TEST_F(Diff, ThreadsThatAreFarApartInTheTwoLogsAreStillComparedToTheEnd) {
  EXPECT_EQ(verdict(
                [](LogBuilder& builder, bool is_second) {
                  for (const uint32_t thread : {1 + is_second, 2 - is_second}) {
                    builder.on(thread);
                    for (int i = 0; i < 900; ++i) builder.ring({10, LogBuilder::packet(thread)});
                    builder.ring({LogBuilder::packet()}, is_second && thread == 1);
                  }
                },
                {"--ignore", "calls"}),
            "argument 1: 0 1");
}

TEST_F(Diff, ComparesPlainCallsWithoutPollsOrHandles) {
  const auto calls = [&](Word value, Word status, uint32_t thread = 0, int stores = 1) {
    return verdict([&](LogBuilder& builder, bool is_second) {
      const Word signal = is_second ? 0x40 : 0x80;
      builder.on(thread).make_signal(signal);
      for (int i = 0; i < (is_second ? 7 : 2); ++i) {
        builder.call(Function::hsa_signal_load_relaxed, {signal}, i);
      }
      for (int i = 0; i < (is_second ? stores : 1); ++i) {
        builder.call(Function::hsa_signal_store_relaxed, {signal, is_second ? value : 3});
      }
      builder.call(Function::hsa_queue_inactivate, {LogBuilder::kQueue}, is_second ? status : 0);
    });
  };
  for (const uint32_t thread : {0, 1}) {
    EXPECT_EQ(calls(3, 0, thread), "equal");
    EXPECT_EQ(calls(4, 0, thread), "value: 3 4");
    EXPECT_EQ(calls(3, HSA_STATUS_ERROR, thread), "result: HSA_STATUS_SUCCESS HSA_STATUS_ERROR");
  }
  EXPECT_EQ(calls(3, 0, 1, 2), "the number of such calls: 1 2");
  EXPECT_EQ(verdict(log, other, {"--ignore", "calls"}), "equal");
}

}  // namespace
}  // namespace hsarr::test
