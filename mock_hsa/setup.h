// What the simulator is told before it opens. Unlike the seam, this is private to the project.
#pragma once

#include <hsarr/mock/seam.h>
#include <sys/types.h>

#include <chrono>
#include <functional>
#include <memory>

#include "core/machine/machine.h"
#include "core/model/samples.h"

namespace hsarr::code {
struct CodeObject;
}

namespace hsarr::kfd {
struct SamplingRequest;
}

namespace hsarr::mock {

// Simulates exactly this machine from the next opening hsa_init on: nothing is defaulted, and
// ROCR_VISIBLE_DEVICES hides nothing. Null goes back to HSARR_MACHINE.
HSARR_MOCK_API void use_machine(std::shared_ptr<const machine::Machine> machine);

// The release of the log that is replayed, if it names one.
HSARR_MOCK_API void use_release_of_log(std::optional<api::Release> release);

// The machine that is, or would be, simulated: the one given above, or else the one that
// HSARR_MACHINE names, before any of its GPUs are hidden.
HSARR_MOCK_API std::shared_ptr<const machine::Machine> current_machine();

// While the runtime is closed: does once what each of many forked children would do as it opens.
HSARR_MOCK_API void prepare_for_children();
// In such a child, before it opens: starts the thread that will be each runtime's monitor, and maps
// pages for the first queues. Only for a process of the search's own, since that thread outlives
// hsa_shut_down, until it is dismissed while the runtime is closed.
HSARR_MOCK_API void stand_by();
HSARR_MOCK_API void dismiss_standby();

// Puts this thread's next allocation from a pool, or reservation of addresses, at `address`, if
// those pages are free. With 0, the simulator chooses.
HSARR_MOCK_API void place_next_allocation(uint64_t address);
// The same for the handle of its next queue, which must be the start of a page.
HSARR_MOCK_API void place_next_queue(uint64_t address);
// The same for the code that it loads, until this is given null. The placer is called with the
// simulator's lock held.
using CodePlacer =
    std::function<uint64_t(hsa_agent_t, const code::CodeObject&, std::string_view bytes)>;
HSARR_MOCK_API void place_code_by(const CodePlacer* placer);

// Makes every wait that is in progress return, as if its time were up.
HSARR_MOCK_API void abandon_waits();

// Keeps kernels from starting or finishing, at most until the program is *idle*: every thread waits
// for the device or for another thread, or has spun or slept for long enough. Everything here runs
// with the simulator's lock held.
class WorkHolder {
 public:
  virtual ~WorkHolder() = default;
  virtual bool may_start(const hsa_kernel_dispatch_packet_t& dispatch) = 0;
  // Of a dispatch that has started, by its DeviceWork::id.
  virtual bool may_finish(uint64_t work) = 0;
  // Idleness starts again whenever this grows, as it does with work that waits behind held work.
  virtual uint64_t activity() = 0;
  // Stands for threads that take turns, whose time is virtual.
  static constexpr pid_t kThreadsInTurns = 0;
  // How long is long enough.
  virtual std::chrono::nanoseconds patience(pid_t thread) = 0;
  struct Idle {
    std::vector<pid_t> waiting;  // for someone else
    std::vector<pid_t> busy;     // but they have had long enough
  };
  // It is told again if that goes on.
  virtual void give_way(const Idle& program) = 0;
};
// Null for nobody.
HSARR_MOCK_API void hold_work_for(WorkHolder* wanted);
// Asks the holder again, and carries out what it allows.
HSARR_MOCK_API void look_at_held_work();

// A log's PC samples. Both run with the simulator's lock held.
class SampleSource {
 public:
  virtual ~SampleSource() = default;
  // They last as long as the runtime. Null if nobody sampled that GPU.
  virtual const std::vector<model::RecordedDelivery>* deliveries(const std::string& gpu) = 0;
  // Of a dispatch that has started, by its DeviceWork::id. 0 if the log does not have it.
  virtual uint64_t recorded_number(uint64_t work) = 0;
};

// Null for none.
HSARR_MOCK_API void take_samples_from(SampleSource* wanted);

// /dev/kfd's request, for a GPU that can sample. Returns 0 or an errno value.
HSARR_MOCK_API int answer_sampling_request(kfd::SamplingRequest& request,
                                           const machine::Agent& gpu);

// Whether anything has replaced the simulator's own entry in the table.
HSARR_MOCK_API bool is_wrapped(api::Function function);
// Whether that stage has a plug-in, and no other has.
HSARR_MOCK_API bool is_only_plugin(Stage stage);

}  // namespace hsarr::mock
