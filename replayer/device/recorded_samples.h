// A log's deliveries of PC samples, in terms that hold in any run.
#pragma once

#include <map>
#include <string>

#include "core/log/record.h"
#include "core/model/samples.h"
#include "replayer/device/recorded_work.h"

namespace hsarr::replayer {

class RecordedSamples {
 public:
  // Every record passes through here, after `device` has had it.
  void add(const log::Record& record, const DeviceLog& device);

  // In the runtime that the program opened as its first, second and so on. Null if nobody sampled
  // that GPU.
  const std::vector<model::RecordedDelivery>* deliveries(size_t opening,
                                                         const std::string& gpu) const;

 private:
  struct Gpu {
    std::vector<model::RecordedDelivery> deliveries;
    std::vector<uint64_t> ended_works;
  };

  void add_delivery(const log::event::Samples& event, const DeviceLog& device);

  std::vector<std::map<std::string, Gpu, std::less<>>> openings_;
  std::map<uint64_t, uint64_t> first_times_;  // by work
};

}  // namespace hsarr::replayer
