#include <fmt/format.h>

#include <functional>

#include "core/base/text.h"
#include "tests/machine/support.h"

namespace hsarr::machine {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

std::string sample() { return test::read_file(fixture("invented-apu.txt")); }
Machine parse(const std::string& text) { return parse_machine(text, "test"); }

std::string each_line(const std::function<std::string(const std::string&)>& change) {
  std::string text;
  for (const std::string& line : test::lines_of(sample())) text += change(line);
  return text;
}

// How a message about the first line that holds `part` starts.
std::string line_of(const std::string& text, const std::string& part) {
  const std::string before = text.substr(0, text.find(part));
  return fmt::format("line {}: ", std::count(before.begin(), before.end(), '\n') + 1);
}

TEST(Rocminfo, GivesAgentsCachesPoolsAndIsas) {
  const Machine machine = load_machine(fixture("invented-apu.txt"));
  EXPECT_EQ(machine.name, "invented-apu");
  EXPECT_EQ(machine.driver_version, "6.12.3");
  EXPECT_EQ(number(machine.system, HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR), 11);
  EXPECT_EQ(number(machine.system, HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY), 1'000'000'000);
  EXPECT_EQ(number(machine.system, HSA_AMD_SYSTEM_INFO_VIRTUAL_MEM_API_SUPPORTED), 0);
  ASSERT_EQ(machine.agents.size(), 3);

  const Agent& cpu = machine.agents[0];
  EXPECT_EQ(cpu.attributes.text(HSA_AGENT_INFO_NAME), "Example CPU  8-Core");
  EXPECT_EQ(number(cpu.pools.at(0).attributes, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS),
            kExtendedFineGrained);
  EXPECT_EQ(number(cpu.pools.at(1).attributes, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS),
            kKernarg | kFineGrained);
  EXPECT_EQ(number(cpu.pools[1].attributes, HSA_AMD_MEMORY_POOL_INFO_SIZE), 30'720'000'000);

  const Agent& gpu = machine.agents[1];
  EXPECT_EQ(gpu.attributes.text(HSA_AMD_AGENT_INFO_PRODUCT_NAME), "");
  EXPECT_EQ(number(gpu.attributes, HSA_AGENT_INFO_NODE), 3);
  EXPECT_EQ(number(gpu.attributes, HSA_AGENT_INFO_WORKGROUP_MAX_DIM), 0x0100'0200'0400);
  EXPECT_EQ(number(gpu.attributes, HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES), kApuProperty);
  EXPECT_EQ(number(gpu.caches.at(1), HSA_CACHE_INFO_SIZE), 1024);
  EXPECT_FALSE(gpu.attributes.find(HSA_AMD_AGENT_INFO_UCODE_VERSION)->defaulted);
  EXPECT_TRUE(gpu.attributes.find(HSA_AMD_AGENT_INFO_MEMORY_WIDTH)->defaulted);
  const Attributes& generic = machine.isas[gpu.isas.at(1)].attributes;
  EXPECT_EQ(generic.text(HSA_ISA_INFO_NAME), "amdgcn-amd-amdhsa--gfx11-generic");
  EXPECT_EQ(number(generic, HSA_ISA_INFO_GRID_MAX_SIZE), UINT64_MAX);
  EXPECT_EQ(number(generic, HSA_ISA_INFO_DEFAULT_FLOAT_ROUNDING_MODES), 0x010000);
  EXPECT_EQ(number(generic, HSA_ISA_INFO_BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES), 0x010100);

  EXPECT_EQ(agent_name(machine, 2), "aie0");
  EXPECT_EQ(number(machine.agents[2].caches.at(0), HSA_CACHE_INFO_LEVEL), 2);
}

TEST(Rocminfo, HowItWasPastedMakesNoDifference) {
  const auto around = [](const char* before, const char* after) {
    return each_line([&](const std::string& line) { return before + line + after; });
  };
  const std::string unknown =
      "  Colour:  blue\n  Cluster Max Size per Dimension:\n    x  16(0x10)\n    y  none\n";
  const std::string variants[] = {
      "\xef\xbb\xbf" + around("", "   \r\n"),
      around("", "\r"),
      around("", "\n\n"),
      around("\x1b[37m", "\x1b[0m\n"),
      around("^[[1;37m", "^[[0m\n"),
      around("> ", "\n"),
      around("2025-01-02T03:04:05.678Z ", "\n"),
      around("\t\u00a0", "\u00a0\n"),
      each_line([](const std::string& line) { return std::string(trimmed(line)) + "\n"; }),
      "{help} It hangs.\nName: me\nAgent 7\n```console\nme@host:~$ rocminfo\n" + sample() +
          "```\nAgent 2\nSize: large\n",
      replaced(sample(), "*** Done ***\n", "*** Done ***```"),
      replaced(replaced(sample(), "Compute Unit:", "COMPUTE  UNIT :"), "Agent 2", "**agent 2**"),
      replaced(replaced(sample(), "  Max Waves", unknown + "  Max Waves"), "      FBarrier",
               unknown + "      FBarrier"),
  };
  const Machine expected = parse(sample());
  for (const std::string& text : variants) {
    ASSERT_EQ(refusal_of(text), "accepted") << text.substr(0, 200);
    EXPECT_TRUE(parse(text) == expected) << text.substr(0, 200);
  }
}

TEST(Rocminfo, OlderAndShorterFormsAreRead) {
  std::string text =
      replaced(sample(), "Max Clock Freq. (MHz):   2500", "Max Clock Frequency (MHz):-1");
  text = replaced(text, "Accessible by all:       TRUE", "Acessible by all: TRUE\n    N/A");
  text = replaced(text, "EXTENDED FINE GRAINED", "");
  text = replaced(text,
                  "x                        1024(0x400)\n    y                        512(0x200)\n "
                  "   z                        256(0x100)",
                  "Dim[0]: 67109888\n Dim[1]: 16778240\n Dim[2]: 0");
  text = replaced(text, "GPU-00c0ffee00c0ffee", "<removed by the reporter>");
  text = replaced(replaced(text, "Node:                    3", "Node: 0"),
                  "  BDFID:                   768\n", "");
  const Machine machine = parse(text.substr(text.find("Agent 1")));
  EXPECT_TRUE(machine.system.find(HSA_SYSTEM_INFO_VERSION_MINOR)->defaulted);
  EXPECT_EQ(number(machine.agents[0].attributes, HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY),
            UINT32_MAX);
  const Answer* flags =
      machine.agents[0].pools[0].attributes.find(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS);
  EXPECT_EQ(api::load<uint32_t>(flags->value), kExtendedFineGrained);
  EXPECT_TRUE(flags->defaulted);
  for (const uint32_t attribute :
       {HSA_AGENT_INFO_WORKGROUP_MAX_DIM, HSA_AMD_AGENT_INFO_UUID, HSA_AMD_AGENT_INFO_BDFID}) {
    EXPECT_TRUE(machine.agents[1].attributes.find(attribute)->defaulted) << attribute;
  }
}

TEST(Rocminfo, ANodeWithoutMemoryGetsNone) {
  const std::string text = sample();
  const size_t start = text.find("  Name:");
  std::string second =
      text.substr(start, text.find("    Pool 1") - start) + "N/A\nISA Info:\nN/A\n";
  second =
      replaced(replaced(second, "Node:                    0", "Node: 1"), "ID:        0", "ID: 1");
  const Machine machine = parse(replaced(text, "*** Done", "Agent 4\n" + second + "*** Done"));
  EXPECT_TRUE(machine.agents.at(3).pools.empty());
  EXPECT_TRUE(parse(to_json(machine)) == machine);
}

TEST(Rocminfo, EveryCutAtTheEndIsRefusedWithItsLine) {
  const test::Words lines = test::lines_of(sample());
  std::string text;
  for (size_t count = 1; count < lines.size(); ++count) {
    text += lines[count - 1] + "\n";
    if (count < 3 || lines[count - 1].empty()) continue;
    EXPECT_THAT(refusal_of(text),
                AllOf(StartsWith(fmt::format("line {}: ", count)), HasSubstr("cut")));
  }
}

TEST(Rocminfo, EveryLongCutWithinIsRefused) {
  const test::Words lines = test::lines_of(sample());
  constexpr size_t kCut = 25;
  for (size_t first = 0; first + kCut < lines.size(); ++first) {
    std::string text;
    for (size_t i = 0; i < lines.size(); ++i)
      text += i >= first && i < first + kCut ? "" : lines[i] + "\n";
    EXPECT_THAT(refusal_of(text), StartsWith("line ")) << "from line " << first + 1;
  }
}

TEST(Rocminfo, ContradictionsAreRefusedWithTheirLine) {
  struct Case {
    std::string old, with, message;
  };
  const Case cases[] = {
      {"Agent 2", "Agent 3", "found Agent 3 where Agent 2 should be"},
      {"Pool 2", "Pool 1 ", "found Pool 1 of Agent 1 where Pool 2 should be"},
      {"4660(0x1234)", "4661(0x1234)", "another in hexadecimal"},
      {"Compute Unit:            12", "Compute Unit: twelve", "should be a whole number"},
      {"Compute Unit:            12", "Compute Unit: 4294967296", "too large"},
      {"Compute Unit:            12", "Compute Unit: 0", "has no compute units"},
      {"Compute Unit:            12", "Chip ID: 9", "Agent 2 already has a 'Chip ID'"},
      {"8388608(0x800000) KB", "8 GB", "should be a number of KB"},
      {"Device Type:             GPU", "Device Type: TPU", "is not one of CPU, GPU"},
      {"Queue Min Size:          64(0x40)", "Queue Min Size: 262144", "larger than its largest"},
      {"Features:                KERNEL_DISPATCH", "Features: None", "contradict line"},
      {"Per CU:    1024(0x400)", "Per CU: 2048", "wavefront size times"},
      {"Example NPU", std::string(64, 'n'), "longer than 63 bytes"},
      {"1000.000000MHz", "0MHz", "should be a frequency"},
  };
  for (const Case& mistake : cases) {
    EXPECT_THAT(refusal_of(replaced(sample(), mistake.old, mistake.with)),
                AllOf(StartsWith(line_of(sample(), mistake.old)), HasSubstr(mistake.message)));
  }
  EXPECT_THAT(refusal_of(sample() + sample()), HasSubstr("second output"));
}

TEST(Rocminfo, TakesAgentsUpToTheLimit) {
  const std::string text = sample();
  const size_t start = text.find("  Name:                    gfx1150");
  const std::string gpu = text.substr(start, text.find("*******\nAgent 3") - start);
  std::string many = text.substr(0, text.find("*******\nAgent 2"));
  const auto add = [&](size_t agent, size_t node) {
    return fmt::format("Agent {}\n{}", agent,
                       replaced(gpu, "Node:                    3", fmt::format("Node: {}", node)));
  };
  EXPECT_THAT(refusal_of(many + add(2, 5) + add(3, 5) + "*** Done ***"),
              HasSubstr("gpu1 is node 5, but so is gpu0"));
  for (size_t agent = 2; agent <= 256; ++agent) many += add(agent, agent);
  const Machine machine = parse(many + "*** Done ***");
  EXPECT_EQ(machine.agents.size(), 256);
  EXPECT_EQ(machine.isas.size(), 2);
  EXPECT_THAT(refusal_of(many + "Agent 257\n"), HasSubstr("past the limit of 256"));
}

}  // namespace
}  // namespace hsarr::machine
