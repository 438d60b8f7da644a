#include "core/interpose/device_map.h"

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>

#include "core/code/module.h"
#include "core/interpose/owners.h"
#include "core/log/record.h"

namespace hsarr::interpose {
namespace {

using api::Role;
using api::Type;

// HIP compiles its own kernels as it starts, so their bytes depend on the machine's compiler.
bool is_hips_own(const code::CodeObject& object) {
  return !object.kernels.empty() &&
         std::all_of(object.kernels.begin(), object.kernels.end(), [](const code::Kernel& kernel) {
           return code::is_hip_builtin(kernel.name());
         });
}

uint64_t tag_of(const code::CodeObject& object, std::string_view bytes) {
  return log::hash_of(is_hips_own(object) ? code::kHipBuiltinPrefix : bytes).low;
}

void add_contents(std::string_view bytes, Region& region) {
  try {
    const auto module = std::make_shared<code::Module>(std::string(bytes));
    const code::CodeObject& object = module->object();
    region.identity.tag ^= tag_of(object, bytes);
    region.writable_begin = region.size();
    for (const code::Symbol& symbol : object.symbols) {
      if (!symbol.writable || symbol.is_kernel()) continue;
      region.writable_begin = std::min(region.writable_begin, symbol.address);
      region.writable_end = std::max(region.writable_end, symbol.address + symbol.size);
    }
    region.writable_end = std::min(region.writable_end, region.size());
    region.writable_begin = std::min(region.writable_begin, region.writable_end);
    region.module = [module] { return module.get(); };
  } catch (const code::Malformed&) {
    // Its kernels stay unknown, and a dispatch of one becomes a gap.
    region.identity.tag ^= log::hash_of(bytes).low;
  }
}

// Of a range that no pool describes. HIP 7 makes managed memory by reserving ordinary pages, and
// ROCr maps another process's memory for the CPU in some of its ways of sharing.
bool is_open_to_the_cpu(Function function, const api::Args& args) {
  constexpr Word kNoRegister = 1;
  return (function == Function::hsa_amd_ipc_memory_attach || (args["flags"] & kNoRegister) != 0) &&
         is_readable(args.created());
}

bool is_the_programs(const Region& region) {
  return region.kind() == RegionKind::locked ||
         (region.kind() == RegionKind::mapped && !region.is_imported);
}

}  // namespace

bool read_safely(uint64_t address, char* to, size_t size) {
  const int saved_errno = errno;
  const iovec local{to, size};
  const iovec remote{api::from_word<void*>(address), size};
  const bool is_whole = process_vm_readv(getpid(), &local, 1, &remote, 1, 0) == ssize_t(size);
  errno = saved_errno;
  return is_whole;
}

// The kernel reads the mask before it looks at what to do with it.
bool is_readable(uint64_t address) {
  const int saved_errno = errno;
  syscall(SYS_rt_sigprocmask, -1, address / sizeof(Word) * sizeof(Word), nullptr, sizeof(Word));
  return std::exchange(errno, saved_errno) == EINVAL && address >= sizeof(Word);
}

void DeviceMap::open(const RuntimeFacts& facts) {
  runtime_ = facts.unpatched();
  places_.clear();
  regions_ = {};
  locks_.clear();
  kernels_.clear();
  resources_.clear();
  for (const model::NamedObject& object : facts.objects()) {
    const uint64_t tag = log::hash_of(object.name).low;
    if (object.type == Type::agent) {
      hsa_profile_t profile = HSA_PROFILE_FULL;
      runtime_(Function::hsa_agent_get_info, object.handle, HSA_AGENT_INFO_PROFILE, &profile);
      places_[object.handle] = {RegionKind::code, tag, false, profile == HSA_PROFILE_BASE};
    }
    if (object.type != Type::pool) continue;
    uint32_t flags = 0;
    hsa_amd_memory_pool_access_t access = HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED;
    runtime_(Function::hsa_amd_memory_pool_get_info, object.handle,
             HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags);
    runtime_(Function::hsa_amd_agent_memory_pool_get_info, facts.objects().front().handle,
             object.handle, HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS, &access);
    const bool is_reachable = access != HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED;
    const bool is_kernarg = (flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT) != 0;
    places_[object.handle] = {facts.is_gpu(object.parent) ? RegionKind::device
                              : is_kernarg                ? RegionKind::kernarg
                                                          : RegionKind::host,
                              tag, is_reachable};
    // Code is loaded into its agent's coarse-grained memory.
    if ((flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED) != 0) {
      places_[object.parent].is_reachable = is_reachable;
    }
  }
}

DeviceMap::Place DeviceMap::place_of(Word pool_or_agent) const {
  const auto found = places_.find(pool_or_agent);
  return found == places_.end() ? Place{RegionKind::mapped, 0, false} : found->second;
}

RegionIdentity DeviceMap::counted(RegionIdentity identity) const {
  const auto found = counts_.find(identity);
  identity.ordinal = found == counts_.end() ? 0 : found->second;
  return identity;
}

RegionPtr DeviceMap::add(Region region) {
  region.identity.ordinal = 0;
  // A program locks ranges of any size, and they are never told apart by their order.
  if (region.kind() != RegionKind::locked) region.identity.ordinal = counts_[region.identity]++;
  auto added = std::make_shared<const Region>(std::move(region));
  regions_.add(added);
  if (added->kind() == RegionKind::locked) locks_.add(added->cpu_base, added);
  return added;
}

RegionIdentity DeviceMap::next_identity(Function function, const Word* args) const {
  const api::FunctionInfo& info = api::info(function);
  const Place place = info.find_param("host_ptr") ? Place{RegionKind::locked}
                      : info.params()[0].type == Type::pool
                          ? place_of(api::Args(info, args).subject())
                          : place_of(0);
  const Word size = args[info.params()[*info.find_param(Role::creates)].related];
  return counted({place.kind, size, place.tag, lineage_of_this_thread()});
}

RegionIdentity DeviceMap::next_identity(hsa_agent_t agent, const code::CodeObject& object,
                                        std::string_view bytes) const {
  return counted({RegionKind::code, 0, place_of(agent.handle).tag ^ tag_of(object, bytes)});
}

RegionPtr DeviceMap::add_allocation(Function function, const Word* words) {
  const api::Args args(function, words);
  Region region{next_identity(function, words), args.created()};
  if (region.kind() == RegionKind::locked) {
    region.cpu_base = args["host_ptr"];
  } else if (api::info(function).params()[0].type != Type::pool) {
    if (is_open_to_the_cpu(function, args)) region.cpu_base = region.base;
  } else if (place_of(args.subject()).is_reachable || is_readable(region.base)) {
    // In an XGMI hive, ROCr maps memory for the CPU that it says the CPU can never reach.
    region.cpu_base = region.base;
  }
  region.writable_end = region.size();
  region.is_imported = function == Function::hsa_amd_ipc_memory_attach;
  region.is_in_device_memory = region.kind() == RegionKind::device || region.is_imported;
  return add(std::move(region));
}

std::optional<Region> DeviceMap::read_loaded_code(Word executable) const {
  std::vector<Word> handles;
  runtime_(
      Function::hsa_ven_amd_loader_executable_iterate_loaded_code_objects, executable,
      +[](hsa_executable_t, hsa_loaded_code_object_t loaded, void* list) {
        static_cast<std::vector<Word>*>(list)->push_back(loaded.handle);
        return HSA_STATUS_SUCCESS;
      },
      &handles);
  // The earlier ones were read after their own loads, and their readers may be gone.
  if (handles.empty()) return {};
  const auto ask = [&](hsa_ven_amd_loader_loaded_code_object_info_t attribute) {
    Word value = 0;
    runtime_(Function::hsa_ven_amd_loader_loaded_code_object_get_info, handles.back(), attribute,
             &value);
    return value;
  };
  const Place agent = place_of(ask(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_AGENT));
  Region loaded{
      {RegionKind::code, ask(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_SIZE), agent.tag},
      ask(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_BASE)};
  loaded.agent_tag = agent.tag;
  loaded.executable = executable;
  loaded.is_in_device_memory = agent.is_in_device_memory;
  if (agent.is_reachable) loaded.cpu_base = loaded.base;
  add_contents({api::from_word<const char*>(ask(
                    HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_BASE)),
                ask(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_SIZE)},
               loaded);
  return loaded;
}

RegionPtr DeviceMap::add_code(Region code) {
  // Runtimes round an image's size differently, so only its contents identify it.
  code.identity.ordinal = counts_[{RegionKind::code, 0, code.identity.tag}]++;
  auto region = std::make_shared<const Region>(std::move(code));
  regions_.add(region);
  if (!region->module()) return region;
  for (const code::Kernel& kernel : region->module()->kernels()) {
    kernels_[region->base + kernel.address] =
        std::make_shared<const LoadedKernel>(LoadedKernel{kernel, region});
  }
  return region;
}

void DeviceMap::follow_resource(Function function, const Word* args) {
  const api::FunctionInfo& info = api::info(function);
  resources_.follow(info, args, [&](size_t param) {
    const api::Param& described = info.params()[param];
    const bool is_pointer = described.extent == api::Extent::one && args[param] != 0;
    return std::string_view(api::from_word<const char*>(args[param]),
                            is_pointer ? api::info(described.type).size : 0);
  });
}

std::vector<RegionPtr> DeviceMap::note_free(Function function, const Word* args) {
  const Word subject = api::Args(function, args).subject();
  std::vector<RegionPtr> removed;
  if (function == Function::hsa_executable_destroy) {
    for (const RegionPtr& region : regions_.allocations()) {
      if (region->executable == subject && subject != 0) removed.push_back(region);
    }
  } else if (function == Function::hsa_amd_memory_unlock) {
    removed = locks_.unlock(subject);
    std::ranges::reverse(removed);
  } else if (const RegionPtr found = regions_.starting_at(subject)) {
    removed.push_back(found);
  }
  return removed;
}

void DeviceMap::remove(const RegionPtr& region) {
  regions_.remove(region);
  if (!region->module()) return;
  for (const code::Kernel& kernel : region->module()->kernels())
    kernels_.erase(region->base + kernel.address);
}

std::shared_ptr<const LoadedKernel> DeviceMap::kernel_at(uint64_t address) const {
  const auto found = kernels_.find(address);
  return found == kernels_.end() ? nullptr : found->second;
}

bool DeviceMap::read(uint64_t address, char* to, size_t size) const {
  const RegionPtr& region = regions_.find(address);
  if (!region) return read_safely(address, to, size);
  if (region->cpu_base == 0 || !region->holds(address, size)) return false;
  const uint64_t from = region->cpu_base + (address - region->base);
  if (is_the_programs(*region)) return read_safely(from, to, size);
  const auto copy = [&] { std::memcpy(to, api::from_word<const char*>(from), size); };
  with_access && region->is_in_device_memory ? with_access(address, size, copy) : copy();
  return true;
}

std::optional<std::string_view> DeviceMap::view(const Region& region, uint64_t offset, size_t size,
                                                std::string& buffer) {
  if (region.cpu_base == 0) return std::nullopt;
  if (!is_the_programs(region))
    return std::string_view(api::from_word<const char*>(region.cpu_base + offset), size);
  buffer.resize(size);
  if (!read_safely(region.cpu_base + offset, buffer.data(), size)) return std::nullopt;
  return buffer;
}

}  // namespace hsarr::interpose
