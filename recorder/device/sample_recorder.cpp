#include "recorder/device/sample_recorder.h"

#include <hsa/amd_hsa_signal.h>
#include <hsarr/api/process.h>
#include <hsarr/api/slots.h>
#include <hsarr/api/thunks.h>

#include <list>

#include "core/base/own_mutex.h"
#include "core/interpose/owners.h"
#include "core/model/samples.h"
#include "recorder/recording.h"

namespace hsarr::recorder {
namespace {

using model::Sample;

constexpr size_t kSamplesOfAnEvent = 8192;
// The GPU's clock may seem to be behind by a twenty-thousandth of a second.
constexpr uint64_t kSlacksInASecond = 20'000;

struct Client {
  hsa_ven_amd_pcs_data_ready_callback_t ready;
  void* data;
  Word gpu;
  Word sampler = 0;
};

struct Sampling {
  interpose::FunctionTable below;
  std::atomic<size_t> sampler_count = 0;

  OwnMutex lock;
  bool are_agents_named = false;
  uint64_t slack = 0;  // in ticks
  std::list<Client> clients;
  // By what tools leave alone: the kernel and its arguments.
  std::multimap<std::pair<Word, Word>, uint64_t> works_under_tools;
  // The work at each place in the rings, by when it came there. GPUs number doorbells alike.
  std::map<uint64_t, std::map<uint64_t, std::pair<uint64_t, Word>>> places;
  std::map<Word, Word> gpu_of_queue;
};

Sampling& sampling() { return immortal<Sampling>(); }
constinit thread_local bool is_flushing = false;

uint64_t system_attribute(hsa_system_info_t attribute) {
  uint64_t value = 0;
  sampling().below(Function::hsa_system_get_info, attribute, &value);
  return value;
}

void note_place(const hsa_queue_t& hardware, uint64_t index, uint64_t work, Word queue) {
  const auto* const doorbell = api::from_word<const amd_signal_t*>(hardware.doorbell_signal.handle);
  const uint64_t place = model::place_of_dispatch(api::to_word(doorbell->hardware_doorbell_ptr),
                                                  index % hardware.size);
  const uint64_t now = system_attribute(HSA_SYSTEM_INFO_TIMESTAMP);
  Sampling& state = sampling();
  const std::lock_guard lock(state.lock);
  state.places[place][now] = {work, state.gpu_of_queue[queue]};
}

// 0 if it is none of the program's. Samples come in order, so earlier work there is forgotten.
uint64_t work_of(const Sample& sample, Word gpu) {
  Sampling& state = sampling();
  const auto found = state.places.find(sample.correlation_id & model::kPlaceOfDispatchMask);
  if (found == state.places.end()) return 0;
  auto& history = found->second;
  const auto is_on_gpu = [&](const auto& entry) { return entry.second.second == gpu; };
  const auto latest =
      std::find_if(std::reverse_iterator(history.upper_bound(sample.timestamp + state.slack)),
                   history.rend(), is_on_gpu);
  if (latest == history.rend()) return 0;
  const auto [time, placed] = *latest;
  std::erase_if(history, [&, time = time](const auto& entry) {
    return entry.first < time && is_on_gpu(entry);
  });
  return placed.first;
}

std::string name_of_gpu(Word gpu) {
  for (const model::NamedObject& object : process().facts.objects()) {
    if (object.handle == gpu) return object.name;
  }
  return {};
}

void log_sampler(Word gpu) {
  if (ThreadRecording* const thread = this_thread_recording())
    thread->writer.add_event(log::event::SamplerMade{name_of_gpu(gpu)});
}

void log_delivery(Word gpu, std::span<const Sample> samples, uint64_t lost) {
  const interpose::Busy busy;
  ThreadRecording* const thread = this_thread_recording();
  for (bool is_first = true; thread && (is_first || !samples.empty()); is_first = false) {
    const std::span part = samples.first(std::min(samples.size(), kSamplesOfAnEvent));
    samples = samples.subspan(part.size());
    std::vector<uint64_t> works;
    std::unique_lock lock(sampling().lock);
    for (const Sample& sample : part) works.push_back(work_of(sample, gpu));
    lock.unlock();
    thread->writer.add_event(
        log::event::Samples{name_of_gpu(gpu),
                            is_first ? lost : 0,
                            is_flushing,
                            !is_first,
                            {reinterpret_cast<const char*>(part.data()), part.size_bytes()},
                            log::bytes_of_all(works)});
  }
}

void on_samples(void* wrapped, size_t bytes, size_t lost, hsa_ven_amd_pcs_data_copy_callback_t copy,
                void* token) {
  const Client client = *static_cast<const Client*>(wrapped);
  std::vector<Sample> samples(bytes / sizeof(Sample));
  if (samples.empty() || copy(token, bytes, samples.data()) == HSA_STATUS_SUCCESS) {
    log_delivery(client.gpu, samples, lost);
  } else {
    log_delivery(client.gpu, {}, lost + samples.size());
  }
  client.ready(client.data, bytes, lost, copy, token);
}

void on_marker(const amd_aql_intercept_marker_t* marker, hsa_queue_t* hardware, uint64_t index) {
  note_place(*hardware, index, marker->user_data[0], marker->user_data[1]);
}

// Registered first, so it runs last.
void mark_dispatches(const void* packets, uint64_t count, uint64_t /*index*/, void* queue,
                     hsa_amd_queue_intercept_packet_writer write) {
  Sampling& state = sampling();
  if (state.sampler_count == 0) return write(packets, count);
  std::vector<hsa_kernel_dispatch_packet_t> marked;
  std::unique_lock lock(state.lock);
  for (const auto& packet :
       std::span(static_cast<const hsa_kernel_dispatch_packet_t*>(packets), count)) {
    if ((packet.header & 0xff) == HSA_PACKET_TYPE_KERNEL_DISPATCH) {
      const std::pair key(packet.kernel_object, api::to_word(packet.kernarg_address));
      const auto work = state.works_under_tools.lower_bound(key);
      const bool is_programs = work != state.works_under_tools.end() && work->first == key;
      marked.push_back(std::bit_cast<hsa_kernel_dispatch_packet_t>(amd_aql_intercept_marker_t{
          .header = HSA_PACKET_TYPE_VENDOR_SPECIFIC,
          .format = AMD_AQL_FORMAT_INTERCEPT_MARKER,
          .callback = on_marker,
          .user_data = {is_programs ? work->second : 0, api::to_word(queue)}}));
      if (is_programs) state.works_under_tools.erase(work);
    }
    marked.push_back(packet);
  }
  lock.unlock();
  write(marked.data(), marked.size());
}

Word pass_beneath(Function function, const Word* args) {
  return api::invoke(function, sampling().below[function], args);
}

Word create_queue(Function function, Word* args) {
  const Word result = pass_beneath(function, args);
  if (result != HSA_STATUS_SUCCESS) return result;
  const api::Args named(function, args);
  hsa_queue_t* const queue = *named.get<hsa_queue_t**>("queue");
  Sampling& state = sampling();
  if (function == Function::hsa_amd_queue_intercept_create)
    state.below(Function::hsa_amd_queue_intercept_register, queue, &mark_dispatches, queue);
  const std::lock_guard lock(state.lock);
  state.gpu_of_queue[api::to_word(queue)] = args[0];
  return result;
}

Word create_sampler(Function function, Word* args) {
  const api::Args named(function, args);
  if (named["data_ready_callback"] == 0) return pass_beneath(function, args);
  Sampling& state = sampling();
  std::list<Client> client{{named.get<hsa_ven_amd_pcs_data_ready_callback_t>("data_ready_callback"),
                            named.get<void*>("client_callback_data"), named["agent"]}};
  args[api::position_of(api::info(function), "data_ready_callback")] = api::to_word(&on_samples);
  args[api::position_of(api::info(function), "client_callback_data")] =
      api::to_word(&client.front());
  const Word result = pass_beneath(function, args);
  if (result != HSA_STATUS_SUCCESS) return result;
  client.front().sampler = *named.get<const Word*>("pc_sampling");
  const uint64_t slack = system_attribute(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY) / kSlacksInASecond;
  const interpose::Busy busy;
  const std::lock_guard lock(state.lock);
  if (state.are_agents_named) log_sampler(named["agent"]);
  state.slack = slack;
  state.clients.splice(state.clients.end(), client);
  state.sampler_count = state.clients.size();
  return result;
}

// The thread that a start makes is the runtime's, also if the program's thread asks a tool for it.
Word control_sampler(Function function, Word* args) {
  const interpose::Nested beneath(function == Function::hsa_ven_amd_pcs_start
                                      ? interpose::Owner::tool
                                      : interpose::this_thread.owner);
  const bool was_flushing = std::exchange(is_flushing, function == Function::hsa_ven_amd_pcs_flush);
  const Word result = pass_beneath(function, args);
  is_flushing = was_flushing;
  if (function != Function::hsa_ven_amd_pcs_destroy || result != HSA_STATUS_SUCCESS) return result;
  Sampling& state = sampling();
  const std::lock_guard lock(state.lock);
  state.clients.remove_if([&](const Client& client) { return client.sampler == args[0]; });
  state.sampler_count = state.clients.size();
  return result;
}

template <auto Hook, Function... Functions>
void hook(HsaApiTable& table) {
  ((*api::find_slot(table, Functions) =
        reinterpret_cast<void*>(&api::Thunk<Hook, Functions>::call)),
   ...);
}

}  // namespace

void record_samples_through(HsaApiTable& table, const interpose::FunctionTable& unpatched) {
  using enum Function;
  if (!unpatched[hsa_ven_amd_pcs_create]) return;
  Sampling& state = sampling();
  const std::lock_guard lock(state.lock);
  state.below = unpatched;
  state.sampler_count = 0;
  state.are_agents_named = false;
  state.clients.clear();
  state.works_under_tools.clear();
  state.places.clear();
  hook<create_queue, hsa_queue_create, hsa_amd_queue_intercept_create>(table);
  hook<create_sampler, hsa_ven_amd_pcs_create, hsa_ven_amd_pcs_create_from_id>(table);
  hook<control_sampler, hsa_ven_amd_pcs_start, hsa_ven_amd_pcs_flush, hsa_ven_amd_pcs_destroy>(
      table);
}

void log_samplers() {
  Sampling& state = sampling();
  const std::lock_guard lock(state.lock);
  state.are_agents_named = true;
  for (const Client& client : state.clients) log_sampler(client.gpu);
}

void note_dispatch_for_samples(const hsa_queue_t& queue, const model::RungPacket& packet,
                               uint64_t work) {
  Sampling& state = sampling();
  if (state.sampler_count.load(std::memory_order_relaxed) == 0) return;
  if (api::from_word<const amd_signal_t*>(queue.doorbell_signal.handle)->kind ==
      AMD_SIGNAL_KIND_DOORBELL)
    return note_place(queue, packet.index, work, api::to_word(&queue));
  const auto dispatch = std::bit_cast<hsa_kernel_dispatch_packet_t>(packet.bytes);
  const std::lock_guard lock(state.lock);
  state.works_under_tools.emplace(
      std::pair(dispatch.kernel_object, api::to_word(dispatch.kernarg_address)), work);
}

}  // namespace hsarr::recorder
