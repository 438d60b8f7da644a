// The layouts are declared here because PC sampling is only in AMD's own build of the driver.
#include <sys/ioctl.h>

#include <atomic>
#include <bit>
#include <cerrno>

#include "core/machine/numbers.h"
#include "mock_hsa/system/devices.h"

namespace hsarr::system {
namespace {

struct Version {
  uint32_t major;
  uint32_t minor;
};

struct SamplingInfo {
  uint64_t interval;
  uint64_t min_interval;
  uint64_t max_interval;
  uint64_t flags;
  uint32_t method;  // HSA's number plus one
  uint32_t units;
};

struct Sampling {
  enum Operation : uint32_t { query, create, destroy };

  SamplingInfo* infos;
  uint32_t info_count;
  Operation operation;
  uint32_t gpu_id;
  uint32_t session;
  uint32_t flags;
  uint32_t version;
};

constexpr uint32_t kGetVersion = _IOR('K', 0x01, Version);
constexpr uint32_t kPcSample = _IOWR('K', 0x85, Sampling);
constexpr uint64_t kPowerOfTwo = 1;

// A session is only a number, which the tool hands to hsa_ven_amd_pcs_create_from_id. The simulator
// keeps the sampler, and is the one to refuse a second.
std::atomic<uint32_t> last_session{0};

using Offers = std::vector<hsa_ven_amd_pcs_configuration_t>;

int query(const Offers& offers, Sampling& request) {
  constexpr uint32_t kSamplingVersion = 1 << 16 | 3;
  request.version = kSamplingVersion;
  const size_t room = request.info_count;
  request.info_count = offers.size();
  if (!request.infos || room == 0) return 0;
  if (room < offers.size()) return ENOSPC;
  for (size_t i = 0; i < offers.size(); ++i) {
    request.infos[i] = {0,
                        offers[i].min_interval,
                        offers[i].max_interval,
                        offers[i].flags,
                        offers[i].method + 1U,
                        offers[i].units};
  }
  return 0;
}

int create(const Offers& offers, Sampling& request) {
  if (!request.infos || request.info_count != 1) return EINVAL;
  const SamplingInfo& wanted = request.infos[0];
  for (const hsa_ven_amd_pcs_configuration_t& offer : offers) {
    if (offer.method + 1U != wanted.method || offer.units != wanted.units) continue;
    if (wanted.interval < offer.min_interval || wanted.interval > offer.max_interval) return EINVAL;
    if ((offer.flags & kPowerOfTwo) && !std::has_single_bit(wanted.interval)) return EINVAL;
    request.session = ++last_session;
    return 0;
  }
  return EOPNOTSUPP;
}

int sample(const Tree& tree, Sampling& request) {
  for (const Node& node : tree.nodes()) {
    if (!node.gpu || node.gpu_id != request.gpu_id) continue;
    const std::string_view name = node.gpu->attributes.text(HSA_AGENT_INFO_NAME);
    Offers offers;
    if (name == "gfx90a" || name.starts_with("gfx94"))
      offers.push_back({HSA_VEN_AMD_PCS_METHOD_HOSTTRAP_V1,
                        HSA_VEN_AMD_PCS_INTERVAL_UNITS_MICRO_SECONDS, 1, UINT64_MAX, 0});
    if (offers.empty()) return EOPNOTSUPP;
    switch (request.operation) {
      case Sampling::query:
        return query(offers, request);
      case Sampling::create:
        return create(offers, request);
      case Sampling::destroy:
        return request.session != 0 && request.session <= last_session ? 0 : EINVAL;
    }
    return EOPNOTSUPP;  // only the runtime starts and stops a session
  }
  return EINVAL;
}

}  // namespace

int kfd_request(const Tree& tree, uint32_t request, void* argument) {
  if (request != kGetVersion && request != kPcSample) return ENOTTY;
  if (!argument) return EFAULT;
  if (request == kPcSample) return sample(tree, *static_cast<Sampling*>(argument));
  *static_cast<Version*>(argument) = {1, 16};  // the first with PC sampling
  return 0;
}

}  // namespace hsarr::system
