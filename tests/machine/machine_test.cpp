#include <set>

#include "tests/machine/support.h"

namespace hsarr::machine {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

uint64_t access(const Machine& machine, size_t owner, size_t pool, size_t user) {
  return number(machine.agents[owner].pools[pool].access[user],
                HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS);
}

hsa_amd_memory_pool_link_info_t link(const Machine& machine, size_t from, size_t to) {
  return machine.agents[to].pools[0].access[from].get<hsa_amd_memory_pool_link_info_t>(
      HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO);
}

std::vector<uint64_t> gpu_nodes(const Machine& machine) {
  std::vector<uint64_t> nodes;
  for (const Agent& agent : machine.agents) {
    if (agent.device() == HSA_DEVICE_TYPE_GPU)
      nodes.push_back(number(agent.attributes, HSA_AGENT_INFO_NODE));
  }
  return nodes;
}

std::string with_agents(const std::string& agents) {
  return R"({"format": 1, "agents": [)" + agents + "]}";
}
std::string with_gpu(const std::string& members) {
  return with_agents(R"({"HSA_AGENT_INFO_DEVICE": "GPU", )" + members + "}");
}

TEST(BuiltIn, TheDefaultIsOneMi210) {
  const Machine machine = load_machine(kDefaultMachine);
  ASSERT_EQ(machine.agents.size(), 2);
  const Agent& gpu = machine.agents[1];
  EXPECT_EQ(gpu.attributes.text(HSA_AMD_AGENT_INFO_PRODUCT_NAME), "AMD Instinct MI210");
  EXPECT_EQ(number(gpu.attributes, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT), 104);
  EXPECT_EQ(machine.isas[gpu.isas.at(0)].attributes.text(HSA_ISA_INFO_NAME),
            "amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-");
  EXPECT_FALSE(gpu.attributes.find(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT)->defaulted);
  EXPECT_TRUE(gpu.attributes.find(HSA_AMD_AGENT_INFO_UUID)->defaulted);
}

TEST(BuiltIn, AGpuAnswersEveryAttributeThatRocrDoes) {
  const Machine machine = load_machine("8xmi300x");
  const Agent& gpu = machine.agents.back();
  const std::pair<api::Domain, const Attributes*> objects[] = {
      {api::Domain::system, &machine.system},
      {api::Domain::agent, &gpu.attributes},
      {api::Domain::cache, &gpu.caches.at(2)},
      {api::Domain::pool, &gpu.pools[0].attributes},
      {api::Domain::region, &gpu.pools[0].as_region},
      {api::Domain::agent_pool, &gpu.pools[0].access.at(0)},
      {api::Domain::isa, &machine.isas.at(0).attributes},
      {api::Domain::wavefront, &machine.isas[0].wavefronts.at(0)}};
  std::vector<std::string_view> missing;
  for (const auto& [domain, object] : objects) {
    for (const api::AttributeInfo& attribute : api::attributes(domain)) {
      const Answer* answer = object->find(attribute.number);
      if (!answer) missing.push_back(attribute.name);
      if (answer && attribute.shape == api::Shape::elements) {
        EXPECT_EQ(answer->value.size(), attribute.size()) << attribute.name;
      }
    }
  }
  // One is the current time, two are identities that nothing could tell, and ROCr refuses the
  // others.
  EXPECT_THAT(missing, ElementsAre("HSA_SYSTEM_INFO_TIMESTAMP",
                                   "HSA_EXT_AGENT_INFO_IMAGE_LINEAR_ROW_PITCH_ALIGNMENT",
                                   "HSA_AMD_AGENT_INFO_LUID", "HSA_AMD_AGENT_INFO_CUID",
                                   "HSA_REGION_INFO_ALLOC_MAX_PRIVATE_WORKGROUP_SIZE"));
}

TEST(BuiltIn, NamesTakeAnyCaseAndAnUnknownOneListsThem) {
  EXPECT_TRUE(load_machine("8 x MI300X") == load_machine("mi300x"));
  EXPECT_EQ(load_machine("CPU-only").agents.size(), 1);
  EXPECT_THAT(
      refusal([] { load_machine("mi9\x1b[2J"); }),
      AllOf(HasSubstr("'mi9\\x1b[2J'"), HasSubstr("mi210, mi250x, mi300a, 8xmi300x, radeon, cpu")));
}

TEST(BuiltIn, EachGpuHasItsOwnIdentity) {
  const Machine machine = load_machine("8xmi300x");
  for (const uint32_t attribute :
       {HSA_AMD_AGENT_INFO_UUID, HSA_AMD_AGENT_INFO_BDFID, HSA_AMD_AGENT_INFO_DRIVER_UID}) {
    std::set<std::string_view> values;
    for (size_t gpu = 2; gpu < 10; ++gpu)
      values.insert(machine.agents[gpu].attributes.text(attribute));
    EXPECT_EQ(values.size(), 8) << attribute;
  }
}

TEST(BuiltIn, AccessAndLinksFollowTheFabric) {
  const Machine machine = load_machine("8xmi300x");
  constexpr size_t kFine = 2;
  constexpr size_t kGroup = 3;
  EXPECT_EQ(access(machine, 0, 0, 1), HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT);
  EXPECT_EQ(access(machine, 0, 0, 2), HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT);
  EXPECT_EQ(access(machine, 2, kFine, 9), HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT);
  EXPECT_EQ(access(machine, 2, kFine, 0), HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED);
  EXPECT_EQ(access(machine, 2, kGroup, 3), HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED);
  EXPECT_EQ(link(machine, 2, 9).link_type, HSA_AMD_LINK_INFO_TYPE_XGMI);
  EXPECT_EQ(link(machine, 9, 1).link_type, HSA_AMD_LINK_INFO_TYPE_PCIE);
  EXPECT_EQ(link(machine, 9, 1).numa_distance, 20);
  EXPECT_EQ(link(machine, 9, 0).numa_distance, 41);
  EXPECT_EQ(link(load_machine("mi250x"), 1, 0).link_type, HSA_AMD_LINK_INFO_TYPE_XGMI);
}

TEST(Visible, FollowsRocrsRules) {
  const Machine machine = load_machine("8xmi300x");
  const std::pair<const char*, std::vector<uint64_t>> cases[] = {{"", {}},
                                                                 {"3,1", {5, 3}},
                                                                 {" 0x7 , 02", {9, 4}},
                                                                 {"1,8,2", {3}},
                                                                 {"1,-1,2", {3}},
                                                                 {"1,one,2", {3}},
                                                                 {"1,1,2", {3}},
                                                                 {"1,,2", {3}},
                                                                 {"gpu-A005,0", {5, 2}},
                                                                 {"GPU-a005006873617272", {5}},
                                                                 {"GPU-a00", {}},
                                                                 {"GPU-", {}},
                                                                 {"GPU-a0050068736172720", {}},
                                                                 {"4294967296", {}}};
  for (const auto& [list, nodes] : cases)
    EXPECT_EQ(gpu_nodes(visible_part(machine, list)), nodes) << list;
  EXPECT_TRUE(visible_part(machine, "0,1,2,3,4,5,6,7") == machine);
}

TEST(Visible, KeepsAccessAndGivesTheFirstGpuItsRegions) {
  const Machine part = visible_part(load_machine("8xmi300x"), "7,0");
  EXPECT_EQ(part.agents[2].pools[0].access.size(), 4);
  EXPECT_EQ(access(part, 2, 0, 2), HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT);
  EXPECT_EQ(link(part, 2, 1).numa_distance, 20);
  EXPECT_EQ(part.agents[2].regions.front().agent, 2);
  EXPECT_EQ(part.agents[3].regions, part.agents[0].regions);
}

TEST(MachineFile, Format1StaysReadable) {
  const Machine machine = load_machine(fixture("format-1.json"));
  EXPECT_EQ(machine.driver_version, "6.8.5");
  EXPECT_EQ(number(machine.system, HSA_SYSTEM_INFO_SIGNAL_MAX_WAIT), UINT64_MAX - 1);
  EXPECT_EQ(machine.system.find(HSA_AMD_SYSTEM_INFO_DMABUF_SUPPORTED)->status,
            HSA_STATUS_ERROR_INVALID_ARGUMENT);
  ASSERT_EQ(machine.agents.size(), 4);
  EXPECT_EQ(number(machine.agents[0].pools[0].attributes, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS),
            3);
  EXPECT_EQ(number(machine.agents[0].pools[1].as_region, HSA_REGION_INFO_SIZE), uint64_t{32} << 30);

  const Agent& gpu = machine.agents[1];
  EXPECT_EQ(gpu.attributes.text(HSA_AGENT_INFO_NAME), "gfx90a");
  EXPECT_EQ(number(gpu.attributes, HSA_AGENT_INFO_WORKGROUP_MAX_DIM), 0x0040'0080'0100);
  EXPECT_EQ(number(gpu.attributes, 0xa200), 42);
  EXPECT_EQ(number(gpu.attributes, HSA_AMD_AGENT_INFO_UCODE_VERSION), 78);
  EXPECT_TRUE(gpu.attributes.find(HSA_AMD_AGENT_INFO_UCODE_VERSION)->defaulted);
  EXPECT_EQ(gpu.caches.at(0).text(HSA_CACHE_INFO_NAME), "gfx90a L2");
  EXPECT_EQ(number(gpu.pools[0].as_region, HSA_AMD_REGION_INFO_BUS_WIDTH), 2048);
  EXPECT_THAT(gpu.regions, ElementsAre(PoolIndex{1, 0}, PoolIndex{0, 0}));
  EXPECT_EQ(link(machine, 2, 1).link_type, HSA_AMD_LINK_INFO_TYPE_XGMI);
  EXPECT_EQ(number(gpu.pools[0].access[3], HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS), 0);
  EXPECT_EQ(machine.agents[2].isas, gpu.isas);

  const Agent& radeon = machine.agents[3];
  EXPECT_EQ(number(radeon.attributes, HSA_AGENT_INFO_WAVEFRONT_SIZE), 32);
  EXPECT_EQ(number(radeon.pools.at(0).attributes, HSA_AMD_MEMORY_POOL_INFO_SIZE),
            uint64_t{8} << 30);
  EXPECT_EQ(machine.isas[radeon.isas[0]].attributes.text(HSA_ISA_INFO_NAME),
            "amdgcn-amd-amdhsa--gfx1100");
}

TEST(MachineFile, EveryMachineComesBackEqual) {
  std::vector<std::string> sources = {fixture("format-1.json"), fixture("invented-apu.txt")};
  for (const std::string_view name : built_in_names()) sources.emplace_back(name);
  for (const std::string& source : sources) {
    const Machine machine = load_machine(source);
    const std::string json = to_json(machine);
    EXPECT_TRUE(parse_machine(json, "other") == machine) << source;
    EXPECT_THAT(json, Not(HasSubstr("\"exact\""))) << source;
  }
  EXPECT_THAT(to_json(load_machine("mi300a")),
              AllOf(Not(HasSubstr("\"bytes\"")), HasSubstr("AGENT_IS_APU")));
}

TEST(MachineFile, ASnapshotComesBackWithItsGapsAndFailures) {
  Machine snapshot = load_machine("mi250x");
  snapshot.name = "a \"quoted\" \\ name";
  Agent& gpu = snapshot.agents[1];
  gpu.caches.clear();
  gpu.regions.clear();
  gpu.pools[1].access[2] = {};
  gpu.pools[2].access.clear();
  gpu.attributes.answers.erase(HSA_AMD_AGENT_INFO_NUM_XCC);
  gpu.attributes.answers[HSA_AMD_AGENT_INFO_NEAREST_CPU] = {HSA_STATUS_ERROR_INVALID_ARGUMENT};
  gpu.attributes.set<uint32_t>(HSA_EXT_AGENT_INFO_IMAGE_3D_MAX_ELEMENTS, 0);
  gpu.attributes.set<uint8_t>(HSA_AGENT_INFO_FAST_F16_OPERATION, 2);
  gpu.attributes.set<uint32_t>(HSA_AGENT_INFO_PROFILE, 77);
  gpu.attributes.set<uint32_t>(HSA_AGENT_INFO_FEATURE, 0x80000001);
  gpu.attributes.set<uint64_t>(HSA_AMD_AGENT_INFO_MEMORY_AVAIL, (uint64_t{1} << 53) + 1);
  gpu.attributes.set_text(HSA_AMD_AGENT_INFO_PRODUCT_NAME, "not UTF-8 \xff\x1b");
  gpu.attributes.set_text(HSA_AGENT_INFO_VENDOR_NAME, "Radeon\u2122 w/ \"quotes\"");
  const std::string json = to_json(snapshot);
  EXPECT_THAT(json, HasSubstr("\"exact\": true"));
  EXPECT_TRUE(parse_machine(json, "other") == snapshot);
}

TEST(MachineFile, AShortFileGetsTheRest) {
  const Machine machine =
      parse_machine("\xef\xbb\xbf\r\n" + with_gpu(R"("hsa_agent_info_name": "gfx942")"), "short");
  EXPECT_EQ(machine.name, "short");
  ASSERT_EQ(machine.agents.size(), 2);
  EXPECT_EQ(machine.agents[0].pools.size(), 4);
  EXPECT_EQ(number(machine.agents[1].attributes, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT), 304);
  EXPECT_TRUE(machine.agents[1].attributes.find(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT)->defaulted);
}

TEST(MachineFile, EscapedLettersAreRead) {
  const Machine machine = parse_machine(
      with_gpu(R"("HSA_AMD_AGENT_INFO_PRODUCT_NAME": "\u0041\u00e9\u2122 \ud83d\ude00\\u00e9")"),
      "");
  EXPECT_EQ(machine.agents[1].attributes.text(HSA_AMD_AGENT_INFO_PRODUCT_NAME),
            "A\u00e9\u2122 \U0001f600\\u00e9");
}

TEST(MachineFile, WhatDependsOnAnEditFollowsIt) {
  std::string json = replaced(to_json(load_machine("mi210")), "xnack-", "xnack-:longer");
  json = replaced(json, "\"HSA_AMD_MEMORY_POOL_INFO_SIZE\": 68702699520",
                  "\"HSA_AMD_MEMORY_POOL_INFO_SIZE\": 4096");
  const Machine machine = parse_machine(json, "");
  const Attributes& isa = machine.isas[0].attributes;
  EXPECT_EQ(number(isa, HSA_ISA_INFO_NAME_LENGTH), isa.text(HSA_ISA_INFO_NAME).size() + 1);
  EXPECT_EQ(number(machine.agents[1].pools[0].as_region, HSA_REGION_INFO_SIZE), 4096);
}

TEST(MachineFile, MistakesAreNamedWithTheirPlace) {
  std::string too_many = "{}";
  for (int i = 0; i < 256; ++i) too_many += ",{}";
  const std::pair<std::string, std::string> cases[] = {
      {R"({"agents": []})", "must have \"format\": 1"},
      {R"({"format": 2, "new": 1})", "format 2, and this hsarr reads up to 1"},
      {R"({"format": 1, "agent": []})", "agent: unknown key; the keys here are format,"},
      {R"({"format": 1, "agents": {}})", "agents: expected a list, but found an object"},
      {"{\n\"format\": 1,\n\"agents\": [],\n}\n", "line 4: this is not JSON"},
      {"{\n\"format\": 1\n\"agents\": []\n}\n", "line 3: this is not JSON"},
      {"{\n\"format\": 1,\n\"agents\": [\n", "line 3: the JSON ends before"},
      {"{\"a\":" + std::string(100000, '['), "line 1"},
      {"{\"a\":" + std::string(100000, '[') + std::string(100000, ']') + "}",
       "must have \"format\""},
      {"{\"format\": 1,\n\"name\": \"M\xfcller\"}",
       "line 2: this is not JSON in UTF-8 (invalid string"},
      {R"({"format": 1e999})", "more than 308 digits"},
      {with_agents("{}"), "agents[0]: an agent must have HSA_AGENT_INFO_DEVICE"},
      {with_agents(too_many), "257 items, and the limit is 256"},
      {with_agents(R"({"HSA_AGENT_INFO_DEVICE": "TPU"})"),
       "'TPU' is not one of: HSA_DEVICE_TYPE_CPU"},
      {with_agents(R"({"HSA_AGENT_INFO_DEVICE": "CPU", "pools": []})"), "no CPU has a pool"},
      {with_gpu(R"("HSA_AGENT_INFO_CHIP_ID": 1)"), "did you mean HSA_AMD_AGENT_INFO_CHIP_ID?"},
      {with_gpu(R"("HSA_AGENT_INFO_NODE": 1.5)"),
       "agents[0].HSA_AGENT_INFO_NODE: expected a whole"},
      {with_gpu(R"("HSA_AGENT_INFO_NODE": 4294967296)"), "from 0 to 4294967295"},
      {with_gpu(R"("HSA_AGENT_INFO_NODE": 1024)"), "the highest allowed is 1023"},
      {with_gpu(R"("HSA_AGENT_INFO_NODE": 1, "HSA_AGENT_INFO_NODE": 2)"), "given twice"},
      {with_gpu(R"("HSA_AMD_AGENT_INFO_MEMORY_AVAIL": 9007199254740993)"),
       "put its digits in quotes"},
      {with_gpu(R"("HSA_AGENT_INFO_NAME": 7)"), "expected a string, but found a number"},
      {with_gpu(R"("HSA_AMD_AGENT_INFO_UUID": "GPU-00112233445566778")"), "longer than 20 bytes"},
      {with_gpu(R"("HSA_AGENT_INFO_GRID_MAX_DIM": [1, 2])"), "expected 3 items"},
      {with_gpu(R"("HSA_AGENT_INFO_CACHE_SIZE": {"bytes": "xy"})"), "hexadecimal digits"},
      {with_gpu(R"("HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU": 0)"), "gpu0 is a GPU, but has no SIMDs"},
      {with_gpu(R"("HSA_AMD_AGENT_INFO_NEAREST_CPU": "cpu1")"), "'cpu1' is not one of: cpu0, gpu0"},
      {with_gpu(R"("regions": ["gpu0.pool4"])"), "regions[0]: there is no pool 'gpu0.pool4'"},
      {with_gpu(R"("pools": [{"access": [{}]}])"), "agents[0].pools[0].access[0]: it must list"},
      {R"({"format": 1, "agents": [], "isas": [{"HSA_ISA_INFO_NAME": "abc", "HSA_ISA_INFO_NAME_LENGTH": 3}]})",
       "must be 4"},
  };
  for (const auto& [text, message] : cases) EXPECT_THAT(refusal_of(text), HasSubstr(message));
}

TEST(MachineFile, WhatIsNoMachineIsRefused) {
  const test::TemporaryFolder folder;
  test::write_file(folder / "large", std::string((8 << 20) + 1, ' '));
  EXPECT_THAT(refusal([&] { load_machine(folder / "large"); }), HasSubstr("limit of 8 MiB"));
  EXPECT_THAT(refusal([&] { load_machine(folder.path()); }), HasSubstr("Is a directory"));
  EXPECT_THAT(refusal_of(" \r\n"), HasSubstr("empty"));
  EXPECT_THAT(refusal_of(std::string("\xff\xfe{\0", 4)), HasSubstr("UTF-16"));
  EXPECT_THAT(refusal_of("ROCk module is NOT loaded, possibly no GPU devices\n"),
              HasSubstr("neither"));
}

}  // namespace
}  // namespace hsarr::machine
