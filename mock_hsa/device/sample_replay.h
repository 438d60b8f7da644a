// Gives a sampler a log's deliveries, in place of samples of the simulator's.
//
// A delivery comes once its samples' kernels have run, and after the end of those that had been
// seen to end before it. One that was flushed waits for the tool's flush.
//
// Kernels here end sooner than they did, and the tool may have a smaller buffer, or flush
// elsewhere. The rule on which correlation ids rest holds all the same: no sample outlasts the
// second delivery after its kernel's end. Earlier deliveries are brought forward for that, and a
// sample of theirs whose kernel has not run yet stays behind until it has.
#pragma once

#include <map>
#include <set>
#include <span>
#include <vector>

#include "core/model/samples.h"

namespace hsarr::mock {

class SampleReplay {
 public:
  struct Delivery {
    std::vector<model::Sample> samples;
    uint64_t lost = 0;
  };
  using Deliveries = std::vector<Delivery>;

  // A kernel as it has run here. Times are in ticks.
  struct Kernel {
    uint64_t object = 0;
    uint64_t correlation_id = 0;
    uint64_t start = 0;
    uint64_t end = 0;
    bool is_sampled = false;
  };

  // `capacity` is of the client's buffer, in samples.
  SampleReplay(const std::vector<model::RecordedDelivery>& recorded, size_t capacity);

  // Each gives what is due. The first two are for the kernels of every GPU.
  Deliveries before_end(uint64_t work, const Kernel& kernel);
  Deliveries after_end(uint64_t work);
  Deliveries flush();

 private:
  // A recorded delivery, or as much of one as the buffer holds.
  struct Part {
    std::span<const model::RecordedSample> samples;
    uint64_t lost = 0;
    bool was_flushed = false;
    std::set<uint64_t> awaited_runs;
    std::set<uint64_t> awaited_ends;
  };

  void add(Delivery& delivery, const model::RecordedSample& recorded) const;
  void take_until(size_t end, Deliveries& due);
  void take_ready(Deliveries& due);

  size_t capacity_;
  std::vector<Part> parts_;
  size_t next_ = 0;
  size_t flushable_ = 0;                   // the parts before this hold all that has run
  std::map<uint64_t, size_t> last_parts_;  // by work
  std::map<uint64_t, Kernel> kernels_;     // that have samples, and have run
  std::set<uint64_t> ended_;
  std::map<uint64_t, std::vector<model::RecordedSample>> left_behind_;
};

}  // namespace hsarr::mock
