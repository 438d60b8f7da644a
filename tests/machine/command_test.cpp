// Machines under the command, with rocminfo and the real ROCr as the judges.
#include <hsarr/api/value.h>

#include "tests/machine/support.h"
#include "tests/support/standin.h"

namespace hsarr::machine {
namespace {

using test::Words;
using test::operator+;
using testing::HasSubstr;

std::string output_of(const Words& command) {
  const test::Outcome outcome = test::run(command);
  EXPECT_EQ(outcome.status, 0) << outcome;
  return outcome.out;
}

std::string run_on(const std::string& machine, const Words& program) {
  return output_of(Words{test::hsarr(), "run", "--machine", machine, "--"} + program);
}

TEST(MachineCommand, RocminfoPrintsItsOwnOutputAgain) {
  const test::TemporaryFolder folder;
  std::vector<std::string> sources = {fixture("invented-apu.txt")};
  for (const std::string_view name : built_in_names()) sources.emplace_back(name);
  for (const std::string& source : sources) {
    const std::string first = run_on(source, {"rocminfo"});
    test::write_file(folder / "saved.txt", first);
    EXPECT_EQ(run_on(folder / "saved.txt", {"rocminfo"}), first) << source;
  }
}

TEST(MachineCommand, RocminfoDoesNotTakeAnExtendedPoolForAFineGrainedOne) {
  const Machine printed = parse_machine(run_on(fixture("invented-apu.txt"), {"rocminfo"}), "");
  EXPECT_EQ(number(printed.agents[0].pools.at(0).attributes, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS),
            kExtendedFineGrained);
}

TEST(MachineCommand, ShellToolsReadTheTopology) {
  EXPECT_EQ(run_on("mi250x", {"sh", "-c",
                              "grep -h ^simd_count /sys/class/kfd/kfd/topology/nodes/*/properties; "
                              "ls /dev/dri; lsmod | grep -c amdgpu"}),
            "simd_count 0\nsimd_count 440\nsimd_count 440\nrenderD128\nrenderD129\n1\n");
}

// Only the link's figures, which the driver chooses, are left out.
void expect_same_answers(const Attributes& guessed, const Attributes& real, api::Domain domain) {
  for (const auto& [attribute, answer] : real.answers) {
    if (answer.status != HSA_STATUS_SUCCESS) continue;
    if (domain == api::Domain::agent_pool && attribute == HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO)
      continue;
    EXPECT_EQ(guessed.text(attribute), answer.value) << api::attribute_name(domain, attribute);
  }
}

TEST(MachineCommand, WhatIsDerivedFromRocminfoIsWhatRocrAnswers) {
  const test::TemporaryFolder folder;
  const Machine guessed =
      parse_machine(output_of(test::with_standin(2) + Words{test::hsarr(), "record", "-o",
                                                            folder / "log", "--", "rocminfo"}),
                    "");
  const std::string json = output_of({test::hsarr(), "machine", folder / "log"});
  EXPECT_THAT(json, testing::Not(HasSubstr("defaulted")));
  const Machine real = parse_machine(json, "");

  ASSERT_EQ(guessed.agents.size(), 3);
  ASSERT_EQ(real.agents.size(), 3);
  for (size_t i = 0; i < real.agents.size(); ++i) {
    EXPECT_EQ(guessed.agents[i].regions, real.agents[i].regions) << i;
    ASSERT_EQ(guessed.agents[i].pools.size(), real.agents[i].pools.size());
    for (size_t j = 0; j < real.agents[i].pools.size(); ++j) {
      SCOPED_TRACE(testing::Message() << "agent " << i << ", pool " << j);
      const Pool& guess = guessed.agents[i].pools[j];
      const Pool& pool = real.agents[i].pools[j];
      expect_same_answers(guess.attributes, pool.attributes, api::Domain::pool);
      expect_same_answers(guess.as_region, pool.as_region, api::Domain::region);
      for (size_t user = 0; user < real.agents.size(); ++user) {
        expect_same_answers(guess.access.at(user), pool.access.at(user), api::Domain::agent_pool);
      }
    }
  }
  expect_same_answers(guessed.isas.at(0).attributes, real.isas.at(0).attributes, api::Domain::isa);
}

}  // namespace
}  // namespace hsarr::machine
