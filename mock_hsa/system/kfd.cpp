#include "mock_hsa/system/kfd.h"

#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cerrno>

#include "mock_hsa/setup.h"
#include "mock_hsa/system/sysfs/sampling_sessions.h"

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

constexpr uint32_t kGetVersion = _IOR('K', 0x01, Version);
constexpr uint32_t kSmiEvents = _IOWR('K', 0x1f, Events);
constexpr uint32_t kPcSample = _IOWR('K', 0x85, kfd::SamplingRequest);

const machine::Agent* find_gpu(const Tree& tree, uint32_t gpu_id) {
  for (const Node& node : tree.nodes()) {
    if (node.gpu && node.gpu_id == gpu_id) return node.gpu;
  }
  return nullptr;
}

int sample(const Tree& tree, kfd::SamplingRequest& request) {
  const machine::Agent* gpu = find_gpu(tree, request.gpu_id);
  if (!gpu) return EINVAL;
  if (kfd::sampling_offers(gpu->attributes.text(HSA_AGENT_INFO_NAME)).empty()) return EOPNOTSUPP;
  if (request.operation > kfd::SamplingRequest::destroy)
    return EOPNOTSUPP;  // those are the runtime's
  return mock::answer_sampling_request(request, *gpu);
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
  if (request == kPcSample) return sample(tree, *static_cast<kfd::SamplingRequest*>(argument));
  *static_cast<Version*>(argument) = {1, 16};  // the first with PC sampling
  return 0;
}

}  // namespace hsarr::system
