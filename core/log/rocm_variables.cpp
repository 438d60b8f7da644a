#include "core/log/rocm_variables.h"

#include <fmt/format.h>

#include <cstdlib>

#include "core/base/text.h"

namespace hsarr::log {
namespace {

constexpr const char* kStoredVariables[] = {
    "AMD_DIRECT_DISPATCH",         "AMD_OPT_FLUSH",
    "AMD_SERIALIZE_COPY",          "AMD_SERIALIZE_KERNEL",
    "CUDA_VISIBLE_DEVICES",        "DEBUG_CLR_GRAPH_PACKET_CAPTURE",
    "GPU_DEVICE_ORDINAL",          "GPU_FORCE_BLIT_COPY_SIZE",
    "GPU_MAX_HW_QUEUES",           "GPU_PINNED_MIN_XFER_SIZE",
    "GPU_PINNED_XFER_SIZE",        "GPU_STAGING_BUFFER_SIZE",
    "HIP_ENABLE_DEFERRED_LOADING", "HIP_FORCE_DEV_KERNARG",
    "HIP_HOST_COHERENT",           "HIP_LAUNCH_BLOCKING",
    "HIP_VISIBLE_DEVICES",         "HSA_DISABLE_FRAGMENT_ALLOCATOR",
    "HSA_ENABLE_INTERRUPT",        "HSA_ENABLE_IPC_MODE_LEGACY",
    "HSA_ENABLE_PEER_SDMA",        "HSA_ENABLE_SDMA",
    "HSA_FORCE_FINE_GRAIN_PCIE",   "HSA_KERNARG_POOL_SIZE",
    "HSA_OVERRIDE_GFX_VERSION",    "HSA_XNACK",
    "ROCR_VISIBLE_DEVICES",
};

}  // namespace

std::vector<std::string> rocm_variables() {
  std::vector<std::string> set;
  for (const char* name : kStoredVariables) {
    if (const char* value = std::getenv(name)) set.push_back(fmt::format("{}={}", name, value));
  }
  return set;
}

std::string differing_rocm_variables(const std::vector<std::string>& recorded) {
  std::string list;
  for (const char* name : kStoredVariables) {
    const std::string prefix = fmt::format("{}=", name);
    const auto stored =
        std::ranges::find_if(recorded, [&](const auto& one) { return one.starts_with(prefix); });
    const char* value = std::getenv(name);
    const std::string is = value ? in_quotes(value) : "not set";
    const std::string was =
        stored != recorded.end() ? in_quotes(stored->substr(prefix.size())) : "not set";
    if (is != was) list += fmt::format("\n  {} is {}, and was {}", name, is, was);
  }
  return list.empty() ? ""
                      : "\nThese variables differ from the log's, which may be the cause:" + list;
}

}  // namespace hsarr::log
