// What tools hear of a queue's scratch memory. No kernel uses that memory here.
//
// As in ROCr, a dispatch that needs more than its queue has waits until the runtime's thread has
// told the tools of an allocation. That has room for every wave of the GPU, and is kept; but if it
// would be large, it has room for this dispatch only, and is freed after it.
#pragma once

#include <hsarr/mock/control.h>

#include "mock_hsa/queries/topology.h"

namespace hsarr::mock {

class Scratch {
 public:
  // The gate for the dispatch at `index`. Empty if it need not wait.
  std::function<bool()> before_dispatch(Runtime& runtime, const Agent& gpu,
                                        const hsa_queue_t* queue,
                                        const hsa_kernel_dispatch_packet_t& packet, uint64_t index);
  void after_dispatch(Runtime& runtime, const hsa_queue_t* queue);

 private:
  uint64_t bytes_of_a_lane_ = 0;
  bool is_for_one_dispatch_ = false;
};

struct ScratchNews {
  ScratchEvent event = ScratchEvent::allocation;
  const hsa_queue_t* queue = nullptr;
  bool is_for_one_dispatch = false;
  uint64_t dispatch = 0;
  uint64_t bytes = 0;
  uint64_t waves = 0;
};

// Has the runtime's thread tell the tools of its start and its end. Gives whether that is over.
std::function<bool()> post_scratch_news(Runtime& runtime, const ScratchNews& news);

}  // namespace hsarr::mock
