// A log as slices on tracks, with arrows from each launch to its work, and from there to the wait
// that saw it end.
//
// A log has the duration of each piece of work, but not its start. It is drawn as early as it can
// have run: once it had been submitted, and its queue's earlier work and the work that it depends
// on were over.
#pragma once

#include <hsarr/api/value.h>

#include "core/analysis/work/filter.h"

namespace hsarr::analysis {

struct Track {
  bool is_on_device = false;
  uint32_t number = 0;
};

struct Slice {
  Track track;
  std::string_view category;
  std::string name;
  uint64_t start = 0;
  std::optional<uint64_t> end;  // none for a moment
  api::Value details;           // a record
};

struct Moment {
  Track track;
  uint64_t time = 0;  // within a slice
};

class TimelineSink {
 public:
  virtual ~TimelineSink() = default;

  virtual void add_track(Track track, const std::string& name) = 0;
  virtual void add_slice(const Slice& slice) = 0;
  virtual void add_arrow(std::string_view name, Moment from, Moment to) = 0;
};

// Gives the calls in `range`, and the work that they submitted.
void draw_timeline(Input& input, CallRange range, TimelineSink& sink);

}  // namespace hsarr::analysis
