#include "core/analysis/diff/work_census.h"

#include "core/code/module.h"

#include <algorithm>

namespace hsarr::analysis {
namespace {

using model::RegionKind;

void add_place(const RecordedPointer& pointer, bool is_of_a_transfer,
               std::vector<uint64_t>& words) {
  const RecordedRegion* region = pointer.region();
  if (!region || region->kind() == RegionKind::locked ||
      (is_of_a_transfer && region->is_on_host())) {
    return words.push_back(0);
  }
  const uint64_t offset = pointer.address - region->base;
  code::Module* const module = region->module();
  if (const code::Definition* symbol = module ? module->definition_at(offset) : nullptr) {
    words.insert(words.end(), {module->fingerprint(*symbol), offset - symbol->address});
  } else {
    const model::RegionIdentity likeness = likeness_of(region->identity);
    words.insert(words.end(), {likeness.size, likeness.tag, offset});
  }
}

// With zeros for the bytes that the kernel cannot use.
std::string arguments_in_use(const KeptWork& kept) {
  std::string arguments = kept.work.arguments;
  code::Module* const module = kept.kernel ? kept.kernel->code->module() : nullptr;
  if (!module) return arguments;
  const std::vector<gpu::Use>& use = module->argument_use(kept.kernel->kernel);
  if (std::ranges::count(use, 0) == std::ssize(use)) return arguments;
  for (size_t at = 0; at < std::min(arguments.size(), use.size()); ++at) {
    if (use[at] == 0) arguments[at] = 0;
  }
  return arguments;
}

}  // namespace

uint64_t shape_of(const KeptWork& kept) {
  const RecordedWork& work = kept.work;
  std::vector<uint64_t> words;
  if (const hsa_kernel_dispatch_packet_t& packet = work.packet; !work.transfer) {
    words = {log::hash_of(code::stable_name(work.kernel)).low,
             work.code ? work.code->agent_tag : 0,
             packet.grid_size_x,
             packet.grid_size_y,
             packet.grid_size_z,
             packet.workgroup_size_x,
             packet.workgroup_size_y,
             packet.workgroup_size_z,
             packet.group_segment_size,
             packet.private_segment_size};
    // HIP compiles its own kernels anew on each machine.
    if (!code::is_hip_builtin(work.kernel))
      add_place({packet.kernel_object, work.code}, false, words);
  } else {
    const code::Box& extent = work.transfer->extent;
    words = {extent.width, extent.height, extent.depth};
    add_place(work.to, true, words);
    add_place(work.from, true, words);
  }
  const std::string arguments = arguments_in_use(kept);
  for (size_t at = 0; at < arguments.size(); at += sizeof(Word)) {
    const Word word = api::load<Word>(std::string_view(arguments).substr(at));
    if (const auto pointer = work.pointers.find(at); word != 0 && pointer != work.pointers.end()) {
      add_place(pointer->second, false, words);
    } else {
      words.push_back(looks_like_a_pointer(word) ? 0 : word);
    }
  }
  return log::hash_of(log::bytes_of_all(words)).low;
}

void WorkCensus::rename(const ThreadNames& names) {
  for (const auto& [key, count] : std::exchange(counts_, {})) {
    const auto name = names.find(key.second);
    counts_[{key.first, name == names.end() ? key.second : name->second}] += count;
  }
}

std::set<uint64_t> WorkCensus::moved_in(const WorkCensus& other, bool is_in_any_order) const {
  std::map<uint64_t, int64_t> surplus;
  std::set<uint64_t> moved;
  const auto add = [&](const WorkCensus& own, const WorkCensus& theirs, int64_t sign) {
    for (const auto& [key, count] : own.counts_) {
      surplus[key.first] += sign * static_cast<int64_t>(count);
      const auto same = theirs.counts_.find(key);
      if (is_in_any_order || same == theirs.counts_.end() || same->second != count) {
        moved.insert(key.first);
      }
    }
  };
  add(*this, other, 1);
  add(other, *this, -1);
  std::erase_if(moved, [&](uint64_t shape) { return surplus[shape] != 0; });
  return moved;
}

}  // namespace hsarr::analysis
