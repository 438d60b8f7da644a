// How the runtime finds, orders, loads and unloads tools.
#include <dlfcn.h>

#include <array>

#include "tests/conformance/runtime.h"
#include "tests/support/headers.h"
#include "tests/support/process.h"

namespace hsarr::conformance {
namespace {

using test::Words;

class Tools : public testing::Test {
 protected:
  // Tools named "refusing" return false from OnLoad.
  Tools() {
    tool_hooks.on_load = [this](const std::string& name, HsaApiTable* table, uint64_t version,
                                const Words& failed) {
      EXPECT_EQ(version, table->version.major_id);
      events.push_back("load " + name);
      for (const std::string& other : failed) events.back() += " after failed " + other;
      if (on_load) on_load(name, table);
      return name != "refusing";
    };
    tool_hooks.on_unload = [this](const std::string& name) { events.push_back("unload " + name); };
  }

  std::string tool(const std::string& name, const char* original = "libconformance_tool.so") {
    test::write_file(folder / name, test::read_file(original));
    return folder / name;
  }

  // What happens to the tools in one life of the runtime.
  Words cycle(const std::string& list) {
    events.clear();
    setenv("HSA_TOOLS_LIB", list.c_str(), 1);
    EXPECT_OK(hsa_init());
    EXPECT_OK(hsa_shut_down());
    return events;
  }

  test::TemporaryFolder folder;
  Words events;
  std::function<void(const std::string& name, HsaApiTable* table)> on_load;
};

// A wrapper around one slot, as a tool would install it.
template <int Number>
struct Layer {
  static inline decltype(hsa_system_get_info)* next;
  static inline std::vector<int>* calls;

  static void install(HsaApiTable* table, std::vector<int>* log) {
    calls = log;
    next = std::exchange(table->core_->hsa_system_get_info_fn, &call);
    EXPECT_NE(next, &call);
  }
  static hsa_status_t call(hsa_system_info_t attribute, void* value) {
    calls->push_back(Number);
    return next(attribute, value);
  }
};

TEST_F(Tools, LoadInOrderAndUnloadInReverseInEachLife) {
  const std::string a = tool("a");
  const std::string b = tool("b");
  EXPECT_EQ(cycle(a + " " + b), (Words{"load a", "load b", "unload b", "unload a"}));
  EXPECT_EQ(cycle(b + " " + a), (Words{"load b", "load a", "unload a", "unload b"}));
  EXPECT_EQ(cycle(""), Words{});
  AGREE_EXCEPT("old-tool-loader", cycle(a + " " + b + " " + a));
}

TEST_F(Tools, TheListSplitsOnSpacesWithQuotesAndEscapes) {
  const std::string a = tool("a");
  const std::string spaced = tool("b c");
  EXPECT_EQ(cycle('"' + spaced + '"'), (Words{"load b c", "unload b c"}));
  EXPECT_EQ(cycle(folder / "b\\ c"), (Words{"load b c", "unload b c"}));
  EXPECT_EQ(cycle(a + ":" + a), Words{});
  AGREE(cycle(spaced + " " + a));
  AGREE_EXCEPT("empty-tool-names", cycle('"' + spaced + "\" " + a));
  AGREE_EXCEPT("empty-tool-names", cycle(" " + a + "  " + tool("d") + " "));
}

TEST_F(Tools, LaterOnesAreToldWhichFailed) {
  const std::string last = tool("last");
  AGREE(cycle(folder / "missing " + last));
  AGREE(cycle("libm.so.6 " + last));  // has no OnLoad
}

TEST_F(Tools, ARefusalDoesNotFailInit) {
  const std::string list = tool("refusing") + " " + tool("last");
  // ROCr 5.2 closes a tool that refused and still calls it at shut-down, so keep it mapped.
  void* held = dlopen((folder / "refusing").c_str(), RTLD_LAZY | RTLD_NODELETE);
  ASSERT_NE(held, nullptr);
  const Words seen = cycle(list);
  EXPECT_EQ(seen.at(1), "load last after failed refusing");
  AGREE_EXCEPT("old-tool-loader", seen);
}

TEST_F(Tools, LoadedLibrariesWithAPriorityFollowTheList) {
  void* late = dlopen(tool("50", "libconformance_tool_50.so").c_str(), RTLD_LAZY);
  void* early = dlopen(tool("25", "libconformance_tool_25.so").c_str(), RTLD_LAZY);
  AGREE_EXCEPT("old-tool-loader", cycle(tool("listed")));
  AGREE_EXCEPT("old-tool-loader", cycle(folder / "50"));
  dlclose(early);
  dlclose(late);
  AGREE(cycle(""));
}

TEST_F(Tools, TheFirstIsInnermostAndEachLifeStartsWithACleanTable) {
  std::vector<int> calls;
  on_load = [&](const std::string& name, HsaApiTable* table) {
    (name == "1" ? Layer<1>::install : Layer<2>::install)(table, &calls);
  };
  const std::array<std::string, 2> paths{tool("1"), tool("2")};
  for (const int first : {1, 2, 1}) {
    setenv("HSA_TOOLS_LIB", (paths[first - 1] + " " + paths[2 - first]).c_str(), 1);
    calls.clear();
    ASSERT_OK(hsa_init());
    now();
    EXPECT_OK(hsa_shut_down());
    EXPECT_EQ(calls, (std::vector{3 - first, first}));
  }
}

TEST_F(Tools, SeeNestedInitAndEveryShutDown) {
  static CoreApiTable saved;
  static Words* log;
  log = &events;
  on_load = [](const std::string&, HsaApiTable* table) {
    saved = *table->core_;
    table->core_->hsa_init_fn = [] { return log->push_back("init"), saved.hsa_init_fn(); };
    table->core_->hsa_shut_down_fn = [] {
      return log->push_back("shut_down"), saved.hsa_shut_down_fn();
    };
  };
  setenv("HSA_TOOLS_LIB", tool("a").c_str(), 1);
  ASSERT_OK(hsa_init());
  ASSERT_OK(hsa_init());
  EXPECT_OK(hsa_shut_down());
  EXPECT_OK(hsa_shut_down());
  EXPECT_ERROR(hsa_shut_down(), NOT_INITIALIZED);
  EXPECT_EQ(events, (Words{"load a", "init", "shut_down", "shut_down", "unload a"}));
}

TEST_F(Tools, TheApiWorksWhileTheyLoadAndUnload) {
  std::vector<size_t> agents_seen;
  const auto look = [&] {
    const auto count = [](hsa_agent_t, void* number) {
      ++*static_cast<size_t*>(number);
      return HSA_STATUS_SUCCESS;
    };
    hsa_iterate_agents(count, &agents_seen.emplace_back());
  };
  on_load = [&](const std::string&, HsaApiTable*) { look(); };
  tool_hooks.on_unload = [&](const std::string&) { look(); };
  cycle(tool("a"));
  ASSERT_EQ(agents_seen.size(), 2U);
  EXPECT_GE(agents_seen[0], 2U);
  AGREE(agents_seen[0]);
  AGREE_EXCEPT("closed-at-unload", agents_seen[1]);
}

TEST_F(Tools, TablesStateTheirVersionAndSize) {
  const auto stated = [](const ApiTableVersion& version) {
    return std::tuple(version.major_id, version.minor_id, version.step_id);
  };
  on_load = [&](const std::string&, HsaApiTable* table) {
    AGREE_EXCEPT("early-pc-sampling", stated(table->version));
    AGREE(stated(table->core_->version));
    AGREE(stated(table->amd_ext_->version));
    AGREE(stated(table->finalizer_ext_->version));
    AGREE(stated(table->image_ext_->version));
#if HSARR_HEADERS >= 63
    AGREE(stated(table->tools_->version));
    AGREE(stated(table->pc_sampling_ext_->version));
    AGREE(table->tools_->hsa_amd_tool_scratch_event_alloc_start_fn == nullptr);
#endif
  };
  EXPECT_EQ(cycle(tool("a")).size(), 2U);
}

}  // namespace
}  // namespace hsarr::conformance
