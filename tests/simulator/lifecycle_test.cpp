// The library, its tables, the seam and tool loading.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <set>
#include <thread>

#include "tests/simulator/simulator.h"
#include "tests/support/process.h"

namespace hsarr::test {
namespace {

using api::Function;
using Library = Simulator;
using Tools = Simulator;

std::string tool(const std::string& name) {
  return build_path("tests/simulator/libsimulator_tool_" + name + ".so");
}

// What the tools say in one life of the runtime, with one call.
std::string one_life() {
  testing::internal::CaptureStderr();
  EXPECT_OK(hsa_init());
  make_signal();
  EXPECT_OK(hsa_shut_down());
  return testing::internal::GetCapturedStderr();
}

TEST_F(Library, ExportsWhatTheRealOneDoesAndWhatLaterReleasesAdd) {
  const auto exports = [](const char* library) {
    return lines_of(run({NM, "--dynamic", "--defined-only", "--format=just-symbols", library}).out);
  };
  EXPECT_GT(exports(DROP_IN).size(), 200);
  Texts ours = exports(DROP_IN);
  EXPECT_EQ(std::ranges::count(ours, "hsa_amd_queue_create@@ROCR_1"), 1);
  std::erase_if(ours, [](const std::string& symbol) {
    const auto function = api::find_function(symbol.substr(0, symbol.find('@')));
    return function && !api::has(api::kReleaseOfHeaders, *function);
  });
  EXPECT_EQ(ours, exports(REAL_RUNTIME));
}

TEST_F(Library, InitialisesAgainAfterBeingClosedAndOpened) {
  const Outcome outcome = run({"env", "HSA_TOOLS_LIB=\"" + tool("first") + "\"",
                               build_path("tests/simulator/simulator_reload"), DROP_IN});
  EXPECT_EQ(outcome.status, 0) << outcome;
  const std::string life = "first:load(0) first:unload ";
  EXPECT_EQ(outcome.err, life + life + life);
}

TEST_F(Library, NestedInitialisationsAreCounted) {
  hsa_signal_t signal{};
  EXPECT_OK(hsa_init());
  EXPECT_OK(hsa_init());
  EXPECT_OK(hsa_shut_down());
  EXPECT_OK(hsa_signal_create(0, 0, nullptr, &signal));
  EXPECT_OK(hsa_shut_down());
  EXPECT_EQ(hsa_signal_create(0, 0, nullptr, &signal), HSA_STATUS_ERROR_NOT_INITIALIZED);
  EXPECT_EQ(hsa_shut_down(), HSA_STATUS_ERROR_NOT_INITIALIZED);
}

// The page's table has one row for each group, which names its functions or their common prefixes.
TEST_F(Library, TheManualSaysOfEveryFunctionWhetherItIsSimulated) {
  Texts patterns;
  std::set<std::string> said_to_be_missing;
  for (const std::string& line : lines_of(read_file(source_path("docs/simulator.md")))) {
    if (!line.starts_with("| `hsa_")) continue;
    const std::string cell = line.substr(0, line.find('|', 1));
    for (size_t at = cell.find('`'); at != std::string::npos;) {
      const size_t end = cell.find('`', at + 1);
      patterns.push_back(cell.substr(at + 1, end - at - 1));
      if (line.find("| missing |") == cell.size()) said_to_be_missing.insert(patterns.back());
      at = cell.find('`', end + 1);
    }
  }
  std::set<std::string> used;
  std::vector<Function> promised;
  for (size_t index = 0; index < api::kFunctionCount; ++index) {
    const api::FunctionInfo& function = api::info(static_cast<Function>(index));
    if (function.table == api::Table::callback) continue;
    const std::string* best = nullptr;
    for (const std::string& text : patterns) {
      const bool matches = text.ends_with('*')
                               ? function.name.starts_with(text.substr(0, text.size() - 1))
                               : function.name == text;
      if (matches && (!best || text.size() > best->size())) best = &text;
    }
    ASSERT_TRUE(best) << function.name << " is not in the table";
    used.insert(*best);
    if (function.table == api::Table::tools) continue;
    if (said_to_be_missing.contains(*best)) {
      std::array<api::Word, api::kMaxParams> args{};
      std::array<char, 16> by_value{};
      args[0] = api::to_word(by_value.data());
      EXPECT_EXIT(mock::pass_on(mock::Stage::log, static_cast<Function>(index), args.data()),
                  testing::ExitedWithCode(125), std::string(function.name));
    } else {
      promised.push_back(static_cast<Function>(index));
    }
  }
  for (const auto& pattern : patterns) EXPECT_TRUE(used.contains(pattern)) << pattern;

  // A function that is missing would end the process, and name itself.
  mock::collect_misuse(true);
  for (const Function function : promised) {
    if (function == Function::hsa_init) continue;
    std::array<char, 256> zeros{};
    std::array<api::Word, api::kMaxParams> args{};
    if (function == Function::hsa_ext_program_finalize) args[3] = api::to_word(zeros.data());
    if (function == Function::hsa_amd_vmem_import_fabric_handle)
      args[0] = api::to_word(zeros.data());
    mock::pass_on(mock::Stage::log, function, args.data());
  }
  EXPECT_GT(mock::take_misuse().size(), promised.size() * 9 / 10);
}

class Witness : public mock::Plugin {
 public:
  Witness(mock::Stage stage, std::string name, Texts& log)
      : stage_(stage), name_(std::move(name)), log_(log) {
    mock::attach(stage, this);
  }
  ~Witness() override { mock::attach(stage_, nullptr); }

 private:
  api::Word intercept(Function function, api::Word* args) override {
    log_.push_back(name_ + std::string(api::info(function).name));
    return mock::pass_on(stage_, function, args);
  }
  void opening() override { log_.push_back("opening"); }
  void opened() override { log_.push_back("opened"); }
  void tools_loaded(HsaApiTable&) override { log_.push_back("tools loaded"); }
  void closing() override { log_.push_back("closing"); }

  mock::Stage stage_;
  std::string name_;
  Texts& log_;
};

TEST_F(Library, CallsPassThePluginsInOrderAndTheLoadersDoToo) {
  Texts log;
  const Witness last(mock::Stage::log, "log ", log);
  mock::add_tool(
      "tool", [&](auto...) { return log.push_back("load"), true; },
      [&] { log.push_back("unload"); });
  EXPECT_OK(hsa_init());
  api::LoaderTable loader{};
  EXPECT_OK(mock::simulator_table().core_->hsa_system_get_major_extension_table_fn(
      HSA_EXTENSION_AMD_LOADER, 1, sizeof loader, &loader));
  {
    const Witness first(mock::Stage::faults, "faults ", log);
    loader.hsa_ven_amd_loader_iterate_executables(nullptr, nullptr);
  }
  EXPECT_OK(hsa_shut_down());
  EXPECT_EQ(log, (Texts{"log hsa_init", "opening", "opened", "load", "tools loaded",
                        "faults hsa_ven_amd_loader_iterate_executables",
                        "log hsa_ven_amd_loader_iterate_executables", "log hsa_shut_down", "unload",
                        "closing"}));
}

TEST_F(Tools, TwoInEitherOrderSeeEachCallOnceInEveryLife) {
  for (const auto& [inner, outer] : {std::pair<std::string, std::string>{"first", "second"},
                                     {"second", "first"},
                                     {"second", "first"}}) {
    setenv("HSA_TOOLS_LIB", ('"' + tool(inner) + "\" \"" + tool(outer) + '"').c_str(), 1);
    std::ostringstream expected;
    expected << inner << ":load(0) " << outer << ":load(0) " << outer << ":call " << inner
             << ":call " << outer << ":unload " << inner << ":unload ";
    EXPECT_EQ(one_life(), expected.str());
  }
  unsetenv("HSA_TOOLS_LIB");
  EXPECT_EQ(one_life(), "");
}

TEST_F(Tools, NamesMayBeQuotedOrEscapedAndARepeatLoadsOnce) {
  const TemporaryFolder folder;
  ASSERT_EQ(symlink(tool("first").c_str(), (folder / "a \"b.so").c_str()), 0);
  ASSERT_EQ(symlink(tool("second").c_str(), (folder / "c d.so").c_str()), 0);
  const std::string first = folder / "a\\ \\\"b.so";
  setenv("HSA_TOOLS_LIB", (first + "  \"" + folder / "c d.so\" " + first).c_str(), 1);
  EXPECT_EQ(one_life(),
            "first:load(0) second:load(0) second:call first:call second:unload first:unload ");
  unsetenv("HSA_TOOLS_LIB");
}

TEST_F(Tools, OneThatRefusesIsListedAsFailedAndNeverUnloaded) {
  setenv("REFUSING_TOOL", "first", 1);
  mock::add_tool_library(tool("first"));
  mock::add_tool_library(tool("second"));
  EXPECT_EQ(one_life(), "first:load(0) second:load(1) second:call second:unload ");
  unsetenv("REFUSING_TOOL");
}

TEST_F(Tools, ALoadedLibraryWithAPriorityComesAfterTheListed) {
  void* ranked = dlopen(tool("ranked").c_str(), RTLD_NOW);
  mock::add_tool_library(tool("first"));
  EXPECT_EQ(one_life(),
            "first:load(0) ranked:load(0) ranked:call first:call ranked:unload first:unload ");
  dlclose(ranked);
}

TEST_F(Tools, AProfilerThatTakesTheTableDisplacesClassicToolsUnlessAsked) {
  setenv("ROCPROFILER_REGISTER_LIBRARY", tool("profiler").c_str(), 1);
  setenv("HSA_TOOLS_LIB", ('"' + tool("first") + '"').c_str(), 1);
  const std::string classic = "first:load(0) first:call first:unload ";
  const std::string notice =
      "hsarr: a profiler has registered, so HSA_TOOLS_LIB is ignored, as in ROCr. To load "
      "those tools too, set HSA_TOOLS_ROCPROFILER_V1_TOOLS=1.\n";
  EXPECT_EQ(one_life(), "profiler:hsa(0) " + notice);
  setenv("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "Off", 1);
  EXPECT_EQ(one_life(), "profiler:hsa(1) " + notice);
  setenv("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1", 1);
  EXPECT_EQ(one_life(), "profiler:hsa(2) " + classic);
  setenv("HSA_TOOLS_DISABLE_REGISTER", "1", 1);
  EXPECT_EQ(one_life(), classic);
  for (const char* name : {"ROCPROFILER_REGISTER_LIBRARY", "HSA_TOOLS_LIB",
                           "HSA_TOOLS_ROCPROFILER_V1_TOOLS", "HSA_TOOLS_DISABLE_REGISTER"}) {
    unsetenv(name);
  }
}

TEST_F(Tools, CallsBeforeAndDuringInitialisationAreSafeAndNoSavedSlotIsAWrapper) {
  static decltype(hsa_system_get_info)* below;
  static int wrapped_calls;
  uint16_t major = 0;
  EXPECT_EQ(hsa_system_get_info(HSA_SYSTEM_INFO_VERSION_MAJOR, &major),
            HSA_STATUS_ERROR_NOT_INITIALIZED);
  mock::collect_misuse(true);
  mock::add_tool("early", [&](HsaApiTable* table, auto...) {
    below =
        std::exchange(table->core_->hsa_system_get_info_fn, [](hsa_system_info_t asked, void* to) {
          ++wrapped_calls;
          return below(asked, to);
        });
    EXPECT_OK(hsa_system_get_info(HSA_SYSTEM_INFO_VERSION_MAJOR, &major));
    EXPECT_EQ(hsa_init(), HSA_STATUS_ERROR);
    return true;
  });
  for (int life = 1; life <= 2; ++life) {
    EXPECT_OK(hsa_init());
    submit(make_intercept_queue(), dispatch());
    EXPECT_OK(hsa_shut_down());
    EXPECT_EQ(wrapped_calls, life);
    EXPECT_EQ(misuse_messages(), Texts{"hsa_init: called while the runtime loads or unloads its "
                                       "tools, where ROCr deadlocks"});
  }
  EXPECT_EQ(major, 1);
}

TEST_F(Simulator, AHandlerThatIsDueFinishesBeforeTheExitHandlersRun) {
  static std::atomic<bool> finished;
  const auto program = [] {
    std::atexit([] { _exit(finished ? 0 : 1); });
    EXPECT_OK(hsa_init());
    when_zero(make_signal(0), [] {
      std::this_thread::sleep_for(50ms);
      finished = true;
    });
    std::exit(2);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(program(), testing::ExitedWithCode(0), "");
}

TEST_F(Simulator, AMachineFileOfFormat1AnswersNewerAttributes) {
  constexpr auto kClockCounters = 0xa118;
  constexpr auto kImageSupport = 0x300d;
  setenv("HSARR_MACHINE", source_path("fixtures/machines/format-1.json").c_str(), 1);
  EXPECT_OK(hsa_init());
  unsetenv("HSARR_MACHINE");
  const auto ask = [](uint32_t attribute, void* value) {
    EXPECT_OK(hsa_agent_get_info(gpu(), static_cast<hsa_agent_info_t>(attribute), value));
  };
  uint64_t counters[4]{};
  uint64_t frequency = 0;
  ask(kClockCounters, counters);
  EXPECT_OK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &frequency));
  EXPECT_NE(counters[0], 0U);
  EXPECT_EQ(counters[3], frequency);
  bool has_images = false;
  uint32_t width = 0;
  ask(kImageSupport, &has_images);
  ask(HSA_EXT_AGENT_INFO_IMAGE_1D_MAX_ELEMENTS, &width);
  EXPECT_EQ(has_images, width != 0);
}

}  // namespace
}  // namespace hsarr::test
