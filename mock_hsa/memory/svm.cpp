// Shared virtual memory: the attributes of any pages of the process. No page ever has to move.
#include <algorithm>
#include <set>

#include "core/machine/numbers.h"
#include "mock_hsa/device/task.h"
#include "mock_hsa/memory/transfer.h"
#include "mock_hsa/runtime/simulated.h"

namespace hsarr::mock {
namespace {

constexpr uint64_t kDefaultGranularity = 9;
constexpr uint64_t kGpuExecutes = 7;                            // HSA_AMD_SVM_ATTRIB_GPU_EXEC
constexpr auto kXnackDisabled = static_cast<hsa_status_t>(48);  // HSA_STATUS_ERROR_XNACK_DISABLED
constexpr uint64_t kMaxGranularity = 18;

// A key is an attribute's number or, for an agent's access, its handle.
using Key = uint64_t;

// For each key, a step function of the address.
class SvmAttributes : public Part {
 public:
  void set(Key key, const void* pointer, size_t size, uint64_t value) {
    const auto [begin, end] = pages(pointer, size);
    Steps& steps = steps_of(key);
    const std::optional<uint64_t> after = std::prev(steps.upper_bound(end))->second;
    steps.erase(steps.lower_bound(begin), steps.lower_bound(end));
    steps[begin] = value;
    steps[end] = after;
  }

  // The values that these pages have, in rising order.
  std::set<uint64_t> values(Key key, const void* pointer, size_t size, uint64_t unset) {
    const auto [begin, end] = pages(pointer, size);
    const Steps& steps = steps_of(key);
    std::set<uint64_t> found;
    for (auto at = std::prev(steps.upper_bound(begin)); at != steps.lower_bound(end); ++at) {
      found.insert(at->second.value_or(unset));
    }
    return found;
  }

 private:
  using Steps = std::map<uint64_t, std::optional<uint64_t>>;

  static std::pair<uint64_t, uint64_t> pages(const void* pointer, size_t size) {
    return {address_of(pointer) / kPageSize * kPageSize,
            round_up(address_of(pointer) + size, kPageSize)};
  }
  Steps& steps_of(Key key) {
    return steps_.try_emplace(key, Steps{{0, std::nullopt}}).first->second;
  }

  std::map<Key, Steps> steps_;
};

bool system_has(Runtime& runtime, uint32_t attribute) {
  return runtime.part<Topology>().machine().system.get<bool>(attribute);
}

void require_range(const void* pointer, size_t size) {
  constexpr uint64_t kLimit = uint64_t{1} << 57;
  require(pointer && size != 0 && size < kLimit && address_of(pointer) < kLimit,
          "the range is empty, or outside the address space", HSA_STATUS_ERROR);
}

void require_svm(Runtime& runtime, const void* pointer, size_t size) {
  require(system_has(runtime, HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED),
          "this machine has no shared virtual memory", HSA_STATUS_ERROR);
  require_range(pointer, size);
}

// What one pair of a caller's list stores. A flag that is on holds the driver's bit for it, since
// that is what ROCr hands back.
std::pair<Key, uint64_t> setting_of(Runtime& runtime, const hsa_amd_svm_attribute_pair_t& pair) {
  const auto flag = [&](uint64_t bit) { return std::pair(pair.attribute, pair.value ? bit : 0); };
  switch (pair.attribute) {
    case HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG:
      require(pair.value <= HSA_AMD_SVM_GLOBAL_FLAG_COARSE_GRAINED, "there is no such global flag");
      return {pair.attribute, pair.value};
    case HSA_AMD_SVM_ATTRIB_HIVE_LOCAL:
      return flag(0x04);
    case HSA_AMD_SVM_ATTRIB_READ_ONLY:
      return flag(0x08);
    case HSA_AMD_SVM_ATTRIB_READ_MOSTLY:
      return flag(0x20);
    case kGpuExecutes:
      require(has(Quirk::has_executable_svm), "there is no such attribute");
      return flag(0x10);
    case HSA_AMD_SVM_ATTRIB_MIGRATION_GRANULARITY:
      return {pair.attribute, std::min(pair.value, kMaxGranularity)};
    case HSA_AMD_SVM_ATTRIB_PREFERRED_LOCATION:
      return {pair.attribute, pair.value ? runtime.objects.get<Agent>(pair.value).handle() : 0};
    case HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE:
    case HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE_IN_PLACE:
    case HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS:
      return {runtime.objects.get<Agent>(pair.value).handle(), pair.attribute};
    default:
      refuse(HSA_STATUS_ERROR_INVALID_ARGUMENT, "an attribute is not one that can be set");
  }
}

void answer_pair(Runtime& runtime, const void* pointer, size_t size,
                 hsa_amd_svm_attribute_pair_t& pair) {
  const auto values = [&](Key key, uint64_t unset) {
    require_svm(runtime, pointer, size);
    return runtime.part<SvmAttributes>().values(key, pointer, size, unset);
  };
  const auto common = [&](Key key, uint64_t unset, uint64_t mixed) {
    const std::set<uint64_t> found = values(key, unset);
    return found.size() == 1 ? *found.begin() : mixed;
  };
  switch (pair.attribute) {
    case HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG:
      pair.value = common(pair.attribute, HSA_AMD_SVM_GLOBAL_FLAG_FINE_GRAINED,
                          HSA_AMD_SVM_GLOBAL_FLAG_INDETERMINATE);
      return;
    case HSA_AMD_SVM_ATTRIB_HIVE_LOCAL:
    case HSA_AMD_SVM_ATTRIB_READ_ONLY:
    case HSA_AMD_SVM_ATTRIB_READ_MOSTLY:
    case HSA_AMD_SVM_ATTRIB_PREFERRED_LOCATION:
    case HSA_AMD_SVM_ATTRIB_PREFETCH_LOCATION:
      pair.value = common(pair.attribute, 0, 0);
      return;
    case HSA_AMD_SVM_ATTRIB_MIGRATION_GRANULARITY:
      pair.value = *values(pair.attribute, kDefaultGranularity).begin();
      return;
    case HSA_AMD_SVM_ATTRIB_ACCESS_QUERY: {
      const bool open = !runtime.objects.get<Agent>(pair.value).is_gpu() ||
                        system_has(runtime, HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT);
      constexpr uint64_t kClosed = HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS;
      pair.attribute = common(
          pair.value, open ? uint64_t{HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE} : kClosed, kClosed);
      return;
    }
    default:
      refuse(HSA_STATUS_ERROR_INVALID_ARGUMENT, "an attribute is not one that can be read");
  }
}

}  // namespace

hsa_status_t simulated::hsa_amd_svm_attributes_set(void* pointer, size_t size,
                                                   hsa_amd_svm_attribute_pair_t* list,
                                                   size_t count) {
  const Locked runtime;
  require(list || count == 0, "the list is null");
  std::map<Key, uint64_t> settings;
  for (const auto& pair : std::span(list, count)) {
    require(settings.insert(setting_of(*runtime, pair)).second,
            "the list names an attribute or an agent twice",
            HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS);
  }
  require_svm(*runtime, pointer, size);
  for (const auto& [key, value] : settings) {
    runtime->part<SvmAttributes>().set(key, pointer, size, value);
    if (runtime->objects.find<Agent>(key) && value != HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS)
      runtime->part<KernelView>().open_pages(address_of(pointer), size, 1);
  }
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_svm_attributes_get(void* pointer, size_t size,
                                                   hsa_amd_svm_attribute_pair_t* list,
                                                   size_t count) {
  const Locked runtime;
  require(list || count == 0, "the list is null");
  for (auto& pair : std::span(list, count)) answer_pair(*runtime, pointer, size, pair);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_svm_prefetch_async(void* pointer, size_t size, hsa_agent_t handle,
                                                   uint32_t count, const hsa_signal_t* dependencies,
                                                   hsa_signal_t completion) {
  const Locked runtime;
  const auto& agent = runtime->objects.get<Agent>(handle);
  require(dependencies || count == 0, "the dependencies are null");
  require_range(pointer, size);
  Task task{.dependencies = {dependencies, dependencies + count}, .completion = completion};
  const std::string engine = host_engine(*runtime, task);
  submit_copy(*runtime, engine, std::move(task));
  // A prefetch that is still waiting already counts.
  runtime->part<SvmAttributes>().set(HSA_AMD_SVM_ATTRIB_PREFETCH_LOCATION, pointer, size,
                                     (agent.is_gpu() ? agent : first_cpu(*runtime)).handle());
  return HSA_STATUS_SUCCESS;
}

// Discarded pages may hold anything, so they keep what they had.
hsa_status_t simulated::hsa_amd_svm_discard_batch_async(void** pointers, size_t* sizes,
                                                        uint32_t ranges, uint32_t count,
                                                        const hsa_signal_t* dependencies,
                                                        hsa_signal_t completion) {
  const Locked runtime;
  require(pointers && sizes && ranges != 0, "there are no ranges");
  require((count == 0) == (dependencies == nullptr), "the dependencies and their count disagree");
  if (!system_has(*runtime, HSA_AMD_SYSTEM_INFO_XNACK_ENABLED)) {
    return kXnackDisabled;
  }
  for (uint32_t i = 0; i < ranges; ++i) require_range(pointers[i], sizes[i]);
  Task task{.dependencies = {dependencies, dependencies + count}, .completion = completion};
  const std::string engine = host_engine(*runtime, task);
  submit_copy(*runtime, engine, std::move(task));
  return HSA_STATUS_SUCCESS;
}

}  // namespace hsarr::mock
