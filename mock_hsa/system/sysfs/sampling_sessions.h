// The driver's PC sampling sessions, as /dev/kfd's one request for them shows them. The simulator
// and the stand-in each keep their own. The layouts are declared here because only AMD's own build
// of the driver has this request.
#pragma once

#include <cerrno>
#include <cstdint>
#include <map>
#include <optional>

namespace hsarr::kfd {

struct SamplingInfo {
  static constexpr uint32_t kHostTrap = 1;  // HSA's number plus one
  static constexpr uint32_t kMicroseconds = 0;

  uint64_t interval = 0;
  uint64_t min_interval = 1;
  uint64_t max_interval = UINT64_MAX;
  uint64_t flags = 0;
  uint32_t method = kHostTrap;
  uint32_t units = kMicroseconds;
};

struct SamplingRequest {
  enum Operation : uint32_t { query, create, destroy, start, stop };

  SamplingInfo* infos;
  uint32_t info_count;
  Operation operation;
  uint32_t gpu_id;
  uint32_t session;
  uint32_t flags;
  uint32_t version;
};

class SamplingSessions {
 public:
  // For a GPU that can sample. Returns 0 or an errno value.
  int answer(SamplingRequest& request) {
    if (request.operation == SamplingRequest::query) return query(request);
    if (request.operation == SamplingRequest::create) return create(request);
    const auto found = sessions_.find(request.session);
    if (found == sessions_.end() || request.operation > SamplingRequest::stop) return EINVAL;
    if (request.operation == SamplingRequest::destroy) {
      sessions_.erase(found);
      return 0;
    }
    const bool starts = request.operation == SamplingRequest::start;
    if (found->second.is_started == starts) return EALREADY;
    found->second.is_started = starts;
    return 0;
  }

  // In microseconds. A GPU's sessions all have the same.
  std::optional<uint64_t> interval_of(uint32_t gpu_id, bool only_if_started = false) const {
    for (const auto& [number, session] : sessions_) {
      if (session.gpu_id == gpu_id && (session.is_started || !only_if_started))
        return session.interval;
    }
    return std::nullopt;
  }

 private:
  struct Session {
    uint32_t gpu_id;
    uint64_t interval;
    bool is_started = false;
  };

  int query(SamplingRequest& request) const {
    constexpr uint32_t kVersion = 1 << 16 | 3;
    request.version = kVersion;
    if (request.infos && request.info_count > 0) {
      const std::optional<uint64_t> live = interval_of(request.gpu_id);
      request.infos[0] = live ? SamplingInfo{*live, *live, *live} : SamplingInfo{};
    }
    request.info_count = 1;
    return 0;
  }

  int create(SamplingRequest& request) {
    if (!request.infos || request.info_count != 1) return EINVAL;
    const SamplingInfo& wanted = request.infos[0];
    const SamplingInfo offer;
    if (wanted.method != offer.method || wanted.units != offer.units) return EOPNOTSUPP;
    if (wanted.interval < offer.min_interval) return EINVAL;
    if (interval_of(request.gpu_id).value_or(wanted.interval) != wanted.interval) return EEXIST;
    request.session = ++last_session_;
    sessions_[request.session] = {request.gpu_id, wanted.interval};
    return 0;
  }

  std::map<uint32_t, Session> sessions_;
  uint32_t last_session_ = 0;
};

}  // namespace hsarr::kfd
