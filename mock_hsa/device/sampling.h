// PC sampling. control.h describes the buffers.
#pragma once

#include "mock_hsa/device/queue.h"
#include "mock_hsa/device/sample_replay.h"

namespace hsarr::mock {

class Sampler : public Object {
 public:
  static constexpr ObjectKind kKind{api::Type::pc_sampler, "pc_sampler",
                                    HSA_STATUS_ERROR_INVALID_ARGUMENT, true};
  struct Client {
    hsa_ven_amd_pcs_data_ready_callback_t ready;
    void* data;
    size_t capacity;    // in samples
    uint64_t interval;  // in nanoseconds
    uint32_t session;   // the driver's
    bool is_stochastic;
  };

  // Null if the GPU has none.
  static Sampler* of(Runtime& runtime, const Agent& gpu);
  static SampleCounts counts_of(Runtime& runtime, const Agent& gpu);

  Sampler(Runtime& runtime, const Agent& gpu, Client client);
  ~Sampler() override;

  bool is_started() const { return started_; }
  void start();
  void stop();

  void produce(const Sample& sample);
  // Those of a kernel that has run for long enough that none is lost. Each client buffer that they
  // fill is delivered before its end.
  void produce_over_time(const std::vector<Sample>& samples);
  void lose(uint64_t count);
  // How many more samples the device buffers take.
  size_t room() const;
  uint64_t interval() const { return client_.interval; }

  // Has the runtime's thread make a log's deliveries.
  void post_recorded(SampleReplay::Deliveries deliveries);
  // Has the runtime's thread drain a buffer. If `forced`, it calls the client in any case.
  Callbacks::Id post_delivery(bool forced);
  // Delivers everything on this thread.
  static void flush(Locked& runtime, hsa_ven_amd_pcs_t handle);
  // Waits until no other thread is calling the client. Null if the sampler went meanwhile.
  static Sampler* when_quiet(Locked& runtime, hsa_ven_amd_pcs_t handle);

 private:
  size_t device_capacity() const { return client_.capacity / 2; }
  void post_next_in_sequence();
  void add_recorded(SampleReplay::Delivery delivery);
  void post_if_full();
  void drain();
  // False if the sampler went meanwhile.
  bool call_client(Locked& runtime, std::vector<Sample> samples, uint64_t lost);
  bool deliver_from_host(Locked& runtime);
  bool deliver_in_sequence(Locked& runtime);

  Runtime& runtime_;
  const Agent& gpu_;
  const Client client_;
  SampleCounts& counts_;
  bool started_ = false;
  std::vector<Sample> filling_, older_, host_;
  uint64_t unreported_ = 0;
  Callbacks::Id delivery_ = 0;
  std::deque<SampleReplay::Delivery> in_sequence_;
  uint64_t sequence_taken_ = 0;  // from the front of those
  pid_t caller_ = 0;             // the thread that is in the client's callback
};

// Names its dispatch as the GPU's trap handler does: by doorbell, and index modulo the ring's size.
Sample take_sample(const HardwareQueue& queue, HardwareQueue::Dispatch dispatch, uint64_t offset,
                   uint64_t tick);

}  // namespace hsarr::mock
