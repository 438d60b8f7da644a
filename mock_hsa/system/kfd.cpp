// The layouts are declared here because PC sampling is only in AMD's own build of the driver.
#include <sys/ioctl.h>

#include <atomic>
#include <cerrno>

#include "mock_hsa/sampling_modes.h"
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
constexpr SamplingInfo kOffer = {0,
                                 mock::kHostTrap.min_interval,
                                 mock::kHostTrap.max_interval,
                                 mock::kHostTrap.flags,
                                 mock::kHostTrap.method + 1,
                                 mock::kHostTrap.units};

// A session is only a number, which the tool hands to hsa_ven_amd_pcs_create_from_id. The simulator
// keeps the sampler, and is the one to refuse a second.
std::atomic<uint32_t> last_session{0};

int query(Sampling& request) {
  constexpr uint32_t kSamplingVersion = 1 << 16 | 3;
  request.version = kSamplingVersion;
  if (request.infos && request.info_count > 0) request.infos[0] = kOffer;
  request.info_count = 1;
  return 0;
}

int create(Sampling& request) {
  if (!request.infos || request.info_count != 1) return EINVAL;
  const SamplingInfo& wanted = request.infos[0];
  if (wanted.method != kOffer.method || wanted.units != kOffer.units) return EOPNOTSUPP;
  if (wanted.interval < kOffer.min_interval) return EINVAL;
  request.session = ++last_session;
  return 0;
}

int sample(const Tree& tree, Sampling& request) {
  for (const Node& node : tree.nodes()) {
    if (!node.gpu || node.gpu_id != request.gpu_id) continue;
    if (!mock::can_sample(*node.gpu)) return EOPNOTSUPP;
    switch (request.operation) {
      case Sampling::query:
        return query(request);
      case Sampling::create:
        return create(request);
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
