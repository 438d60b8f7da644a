// The tool that the manual's examples test: the reference tracer, timing kernels.
#pragma once

#include <hsarr/kit/api.h>

#include <chrono>
#include <mutex>
#include <vector>

#include "fixtures/tracer/tracer.h"

namespace my_tool {

class KernelTimer {
 public:
  KernelTimer() {
    hsarr::tracer::attach({.initialize = [this] { start(); }});
  }

  void stop() const { hsarr::tracer::stop(context_); }

  std::vector<std::chrono::nanoseconds> times() {
    const std::lock_guard lock(mutex_);
    return times_;
  }

 private:
  void start() {
    times_.clear();
    uint64_t hertz = 0;
    hsarr::kit::check(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &hertz));
    const auto keep = [this, hertz](const hsarr::tracer::Dispatch& kernel) {
      const std::lock_guard lock(mutex_);
      times_.emplace_back((kernel.end - kernel.start) * std::giga::num / hertz);
    };
    hsarr::tracer::create_context({.on_dispatch = keep}, &context_);
    hsarr::tracer::start(context_);
  }

  hsarr::tracer::ContextId context_{};
  std::mutex mutex_;
  std::vector<std::chrono::nanoseconds> times_;
};

inline KernelTimer timer;
inline void stop() { timer.stop(); }
inline auto kernel_times() { return timer.times(); }

}  // namespace my_tool
