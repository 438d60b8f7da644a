// The queues that a recorded call made. hsa_amd_queue_create can make several.
#pragma once

#include "core/log/record.h"
#include "core/model/object_names.h"

namespace hsarr::analysis {

struct RecordedQueue {
  api::Word handle;
  api::Word doorbell;
};

inline std::vector<RecordedQueue> queues_in(const log::Record& call) {
  if (!call.info().does(api::Effect::makes_queue) || !call.succeeded()) return {};
  const std::vector<api::Word> handles = call.info().find_param("descs")
                                             ? model::queues_in_descriptions(call.output("descs"))
                                             : log::items_of<api::Word>(call.output("queue"));
  std::vector<api::Word> doorbells = log::items_of<api::Word>(call.bytes(log::Piece::doorbell));
  doorbells.resize(handles.size());
  std::vector<RecordedQueue> queues;
  for (const api::Word handle : handles) {
    if (handle != 0) queues.push_back({handle, doorbells[queues.size()]});
  }
  return queues;
}

}  // namespace hsarr::analysis
