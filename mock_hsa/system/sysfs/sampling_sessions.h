// The driver's PC sampling sessions, as /dev/kfd's one request for them shows them. The simulator
// and the stand-in each keep their own. The layouts are declared here because only AMD's own build
// of the driver has this request.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

namespace hsarr::kfd {

struct SamplingInfo {
  static constexpr uint32_t kHostTrap = 1;  // HSA's number plus one
  static constexpr uint32_t kStochastic = 2;
  static constexpr uint32_t kMicroseconds = 0;  // as in HSA
  static constexpr uint32_t kCycles = 1;
  static constexpr uint64_t kPowersOfTwo = 1;

  uint64_t interval = 0;
  uint64_t min_interval = 1;
  uint64_t max_interval = UINT64_MAX;
  uint64_t flags = 0;
  uint32_t method = kHostTrap;
  uint32_t units = kMicroseconds;
};

inline constexpr std::array kSamplingOffers{
    SamplingInfo{}, SamplingInfo{0, 256, uint64_t{1} << 31, SamplingInfo::kPowersOfTwo,
                                 SamplingInfo::kStochastic, SamplingInfo::kCycles}};

// Of a processor such as "gfx90a". Empty if it cannot sample.
inline std::span<const SamplingInfo> sampling_offers(std::string_view processor) {
  const bool has_both = processor.starts_with("gfx94") || processor.starts_with("gfx95");
  return std::span(kSamplingOffers).first(has_both ? 2 : processor == "gfx90a" ? 1 : 0);
}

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
  using Offers = std::span<const SamplingInfo>;

  // For a GPU that can sample. Returns 0 or an errno value.
  int answer(SamplingRequest& request, Offers offers) {
    if (request.operation == SamplingRequest::query) return query(request, offers);
    if (request.operation == SamplingRequest::create) return create(request, offers);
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

  // A GPU's sessions all have the same method and interval.
  std::optional<SamplingInfo> in_use_on(uint32_t gpu_id, bool only_if_started = false) const {
    for (const auto& [number, session] : sessions_) {
      if (session.gpu_id == gpu_id && (session.is_started || !only_if_started)) return session.info;
    }
    return std::nullopt;
  }

 private:
  struct Session {
    uint32_t gpu_id;
    SamplingInfo info;
    bool is_started = false;
  };

  int query(SamplingRequest& request, Offers offers) const {
    constexpr uint32_t kVersion = 1 << 16 | 4;  // the first with both methods on gfx950
    request.version = kVersion;
    const std::optional<SamplingInfo> live = in_use_on(request.gpu_id);
    if (live) offers = {&*live, 1};
    const uint32_t room = std::exchange(request.info_count, offers.size());
    if (!request.infos || room == 0) return 0;
    if (room < offers.size()) return ENOSPC;
    std::ranges::copy(offers, request.infos);
    return 0;
  }

  int create(SamplingRequest& request, Offers offers) {
    if (!request.infos || request.info_count != 1) return EINVAL;
    const SamplingInfo& wanted = request.infos[0];
    const auto offer = std::ranges::find(offers, wanted.method, &SamplingInfo::method);
    if (offer == offers.end() || wanted.units != offer->units) return EOPNOTSUPP;
    const uint64_t interval = wanted.interval;
    if (interval < offer->min_interval || interval > offer->max_interval ||
        ((offer->flags & SamplingInfo::kPowersOfTwo) != 0 && !std::has_single_bit(interval))) {
      return EINVAL;
    }
    const std::optional<SamplingInfo> live = in_use_on(request.gpu_id);
    if (live && (live->method != wanted.method || live->interval != interval)) return EEXIST;
    request.session = ++last_session_;
    sessions_[request.session] = {
        request.gpu_id, {interval, interval, interval, offer->flags, offer->method, offer->units}};
    return 0;
  }

  std::map<uint32_t, Session> sessions_;
  uint32_t last_session_ = 0;
};

}  // namespace hsarr::kfd
