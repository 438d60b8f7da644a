// The layouts are declared here because PC sampling is only in AMD's own build of the driver.
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <atomic>
#include <cerrno>

#include "mock_hsa/sampling_modes.h"
#include "mock_hsa/system/kfd.h"

namespace hsarr::system {
namespace {

struct Version {
  uint32_t major;
  uint32_t minor;
};

struct Events {
  uint32_t gpu_id;
  int32_t descriptor;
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
constexpr uint32_t kSmiEvents = _IOWR('K', 0x1f, Events);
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

const machine::Agent* find_gpu(const Tree& tree, uint32_t gpu_id) {
  for (const Node& node : tree.nodes()) {
    if (node.gpu && node.gpu_id == gpu_id) return node.gpu;
  }
  return nullptr;
}

int sample(const Tree& tree, Sampling& request) {
  const machine::Agent* gpu = find_gpu(tree, request.gpu_id);
  if (!gpu) return EINVAL;
  if (!mock::can_sample(*gpu)) return EOPNOTSUPP;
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

// A tool writes a mask of events to this descriptor and then polls it. No page ever migrates or
// faults here, so it stays silent. The other end is left open, or the poll would report a hang-up.
int open_events(const Tree& tree, Events& request) {
  if (!find_gpu(tree, request.gpu_id)) return EINVAL;
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return errno;
  request.descriptor = ends[0];
  return 0;
}

}  // namespace

int kfd_request(const Tree& tree, uint32_t request, void* argument) {
  if (request != kGetVersion && request != kSmiEvents && request != kPcSample) return ENOTTY;
  if (!argument) return EFAULT;
  if (request == kSmiEvents) return open_events(tree, *static_cast<Events*>(argument));
  if (request == kPcSample) return sample(tree, *static_cast<Sampling*>(argument));
  *static_cast<Version*>(argument) = {1, 16};  // the first with PC sampling
  return 0;
}

}  // namespace hsarr::system
