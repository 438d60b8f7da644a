// An open simulator with two GPUs, which collects misuse and expects none to be left over.
#pragma once

#include <gtest/gtest.h>
#include <hsarr/mock/control.h>

#include <cstdlib>
#include <vector>

#define EXPECT_OK(call) EXPECT_EQ(call, HSA_STATUS_SUCCESS)

namespace hsarr::mock {

class SimulatedGpus : public testing::Test {
 protected:
  void SetUp() override { open("mi250x"); }
  void TearDown() override {
    EXPECT_EQ(misuse(), "");
    reset();
  }

  void open(const char* machine) {
    reset();
    setenv("HSARR_MACHINE", machine, 1);
    collect_misuse(true);
    ASSERT_EQ(hsa_init(), HSA_STATUS_SUCCESS);
    gpus.clear();
    hsa_iterate_agents(
        [](hsa_agent_t agent, void* data) {
          auto& self = *static_cast<SimulatedGpus*>(data);
          const std::string name = name_of(api::Type::agent, agent.handle);
          if (name == "cpu0") self.cpu = agent;
          if (name.starts_with("gpu")) self.gpus.push_back(agent);
          return HSA_STATUS_SUCCESS;
        },
        this);
  }

  static hsa_amd_memory_pool_t pool_of(hsa_agent_t agent) {
    hsa_amd_memory_pool_t first{};
    hsa_amd_agent_iterate_memory_pools(
        agent,
        [](hsa_amd_memory_pool_t pool, void* data) {
          *static_cast<hsa_amd_memory_pool_t*>(data) = pool;
          return HSA_STATUS_INFO_BREAK;
        },
        &first);
    return first;
  }

  static char* allocate(hsa_agent_t agent, size_t size) {
    void* pointer = nullptr;
    EXPECT_OK(hsa_amd_memory_pool_allocate(pool_of(agent), size, 0, &pointer));
    return static_cast<char*>(pointer);
  }

  // The messages since the last call, a line each.
  static std::string misuse() {
    std::string lines;
    for (const Misuse& one : take_misuse()) lines += (lines.empty() ? "" : "\n") + one.message;
    return lines;
  }
  static void expect_refused(hsa_status_t actual, hsa_status_t expected) {
    EXPECT_EQ(actual, expected);
    EXPECT_NE(misuse(), "");
  }

  hsa_agent_t cpu{};
  std::vector<hsa_agent_t> gpus;
};

}  // namespace hsarr::mock
