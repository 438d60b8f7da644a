// Decides which kernels the interpreter executes, and tells the program when one fails.
#include <fmt/format.h>
#include <hsarr/api/process.h>
#include <hsarr/api/value.h>

#include <set>

#include "core/code/mangled_name.h"
#include "core/code/transfer.h"
#include "core/machine/numbers.h"
#include "mock_hsa/code/loader.h"
#include "mock_hsa/device/queue.h"
#include "mock_hsa/device/running_kernel.h"
#include "mock_hsa/device/signal.h"
#include "mock_hsa/runtime/table.h"

namespace hsarr::mock {
namespace {

class SimulatedDevice : public gpu::Device {
 public:
  SimulatedDevice(KernelView& view, bool reaches_ordinary_memory)
      : view_(view), reaches_ordinary_memory_(reaches_ordinary_memory) {}

 private:
  gpu::Window window_at(uint64_t address) override {
    // A kernel may change a signal. All that waits for one looks again from time to time.
    const gpu::Window signals{SignalCell::first, SignalCell::mapped_bytes, SignalCell::first};
    if (signals.holds(address, 1)) return signals;
    const gpu::Window window = view_.window_at(address);
    return window.size == 0 && reaches_ordinary_memory_ ? gpu::mapping_at(address) : window;
  }
  void lock() override { view_.begin_slice(); }
  void unlock() override { view_.end_slice(); }

  KernelView& view_;
  bool reaches_ordinary_memory_;
};

std::string describe_surroundings(Runtime& runtime, uint64_t address) {
  gpu::NearestAllocation nearest{address};
  for (const auto& [base, range] : runtime.part<Memory>().allocations())
    nearest.consider(base, range.size);
  const Objects& objects = runtime.objects;
  const bool was_known = !objects.name_of(api::Type::address, address).empty();
  return (was_known ? "It is " + objects.describe(api::Type::address, address) + ". " : "") +
         nearest.describe(objects.name_of(api::Type::address, nearest.base));
}

std::optional<hsa_status_t> report_failure(Runtime& runtime, const Agent& gpu,
                                           const std::string& kernel, const gpu::Failure& failure) {
  using Kind = gpu::Failure::Kind;
  std::string text = failure.describe(kernel);
  if (failure.kind == Kind::unsupported) report_and_exit(kExitTrouble, text);
  if (failure.is_outside()) text += ". " + describe_surroundings(runtime, failure.address);
  note_misuse(runtime, {Misuse::Kind::fatal, text}, true);
  if (failure.kind == Kind::trap) return HSA_STATUS_ERROR_EXCEPTION;
  post_memory_fault(runtime, gpu, failure.address / kPageSize * kPageSize,
                    failure.is_to_read_only ? HSA_AMD_MEMORY_FAULT_READ_ONLY
                                            : HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT,
                    "in kernel " + kernel);
  return std::nullopt;
}

struct SkippedBuiltins : Part {
  std::set<std::string> reported;
};

void report_skipped(Runtime& runtime, const code::Kernel& kernel, std::string_view processor) {
  if (!runtime.part<SkippedBuiltins>().reported.insert(kernel.symbol).second) return;
  report(
      fmt::format("warning: HIP dispatched its own kernel {} (argument sizes: {}), which the "
                  "simulator does not know and cannot execute on {}, so what it would have "
                  "written is missing",
                  api::printable(kernel.name()), code::argument_sizes(kernel), processor));
}

void add_execution(Task& task, Runtime& runtime, const DispatchedKernel& dispatch,
                   const code::Kernel* kernel, const std::string& processor) {
  const Agent& gpu = dispatch.gpu;
  gpu::Launch launch{processor, gpu.attribute<uint32_t>(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT),
                     std::bit_cast<gpu::DispatchPacket>(dispatch.packet), dispatch.index};
  // Producers are busy with the indices, and the apertures are all that compiled code looks at.
  const auto copy = [&](const uint32_t& field) {
    std::memcpy(&launch.queue[address_of(&field) - address_of(&dispatch.queue)], &field,
                sizeof field);
  };
  std::memcpy(launch.queue.data(), &dispatch.queue.hsa_queue, sizeof(hsa_queue_t));
  copy(dispatch.queue.group_segment_aperture_base_hi);
  copy(dispatch.queue.private_segment_aperture_base_hi);
  if (runtime.settings().policy == Policy::seeded) launch.seed = runtime.settings().seed;
  launch.sampling_microseconds = sampling_interval(runtime, gpu);
  const bool reaches_ordinary_memory = runtime.part<Topology>().machine().system.get<bool>(
      HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT);

  task.kernel = std::make_shared<RunningKernel>();
  task.kernel->execution = std::make_shared<gpu::Execution>(
      std::move(launch),
      std::make_unique<SimulatedDevice>(runtime.part<KernelView>(), reaches_ordinary_memory));
  task.kernel->report = [&runtime, &gpu,
                         name = kernel ? std::string(kernel->name())
                                       : "with no name"](const gpu::Failure& failure) {
    return report_failure(runtime, gpu, api::printable(code::short_name(name)), failure);
  };
}

}  // namespace

void add_kernel_effects(Task& task, Runtime& runtime, const DispatchedKernel& dispatch) {
  // A replay restores what kernels wrote from its log.
  const bool is_replay = attached_plugins()[static_cast<size_t>(Stage::log)] != nullptr;
  if (add_builtin_effects(task, runtime, dispatch.gpu, dispatch.packet) || is_replay) return;
  const code::Kernel* kernel = runtime.part<Loader>().kernel_at(dispatch.packet.kernel_object);
  const bool is_wanted = runtime.settings().executes;
  if (!is_wanted && !(kernel && code::is_hip_builtin(kernel->name()))) return;
  const std::string_view name = dispatch.gpu.description->attributes.text(HSA_AGENT_INFO_NAME);
  const std::string processor(name.substr(0, name.find('\0')));
  if (!is_wanted && !gpu::find_processor(processor))
    return report_skipped(runtime, *kernel, processor);
  add_execution(task, runtime, dispatch, kernel, processor);
}

}  // namespace hsarr::mock
