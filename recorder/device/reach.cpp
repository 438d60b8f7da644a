#include "recorder/device/reach.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/code/mangled_name.h"
#include "core/code/module.h"
#include "core/model/pointer_words.h"
#include "recorder/recording.h"

namespace hsarr::recorder {
namespace {

using model::RegionPtr;

constexpr std::string_view kOrdinaryMemory =
    "memory that is neither allocated nor locked through HSA";

Reach::Reached& entry_for(std::vector<Reach::Reached>& all, const RegionPtr& region) {
  const auto found = std::ranges::find(all, region, &Reach::Reached::region);
  return found != all.end() ? *found : all.emplace_back(Reach::Reached{region});
}

void add_write(Reach::Reached& reached, Reach::Write write = {kAllBytes}) {
  write.range = write.range.within({reached.region->writable_begin, reached.region->writable_end});
  if (write.range.empty()) return;
  std::erase_if(reached.writes, [&](const Reach::Write& other) {
    if (write.range.within(other.range).empty()) return false;
    write = {{std::min(write.range.begin, other.range.begin),
              std::max(write.range.end, other.range.end)},
             std::min(write.density, other.density)};
    return true;
  });
  reached.writes.push_back(write);
}

Word word_at(const model::Work& dispatch, uint32_t at) {
  return api::load<Word>(std::string_view(dispatch.arguments).substr(at));
}

const code::Argument* argument_at(const code::Kernel& kernel, uint32_t at) {
  const auto found = std::ranges::find_if(kernel.arguments, [&](const code::Argument& argument) {
    return at >= argument.offset && at + sizeof(Word) <= argument.offset + argument.size;
  });
  return found == kernel.arguments.end() ? nullptr : &*found;
}

}  // namespace

void Reach::add(const RegionPtr& region) {
  lowest_ = std::min(lowest_, region->base);
  highest_ = std::max(highest_, region->base + region->size());
}

void Reach::remove(const RegionPtr& region) {
  visible_.erase(region);
  escaped_.erase(region);
  written_.erase(region.get());
}

void Reach::clear() {
  visible_.clear();
  escaped_.clear();
  written_.clear();
}

void Reach::note_visible(const RegionPtr& region) {
  visible_.insert(region);
  // Nobody looked at what kernels did with its address.
  if (may_be_written(*region)) escaped_.insert(region);
}

void Reach::escape(const RegionPtr& region) {
  note_written(*region);
  if (visible_.contains(region)) escaped_.insert(region);
}

void Reach::find_pointers(std::string_view bytes, Found& found) {
  RegionPtr latest;
  for (size_t at = 0; at + sizeof(Word) <= bytes.size(); at += sizeof(Word)) {
    const auto word = api::load<Word>({bytes.data() + at, sizeof(Word)});
    const bool is_likely = model::looks_like_a_pointer(word);
    found.has_addresses |= is_likely;
    if ((!is_likely && word - lowest_ >= highest_ - lowest_) || (latest && latest->holds(word)) ||
        model::is_in_a_ramp(bytes, at)) {
      continue;
    }
    if ((latest = map_.regions().find(word))) {
      escape(latest);
      found.has_moving_addresses |= latest->kind() == model::RegionKind::locked;
    } else if (is_likely && expects_ordinary_memory_ && !has_ordinary_memory_escaped_) {
      has_ordinary_memory_escaped_ = interpose::is_readable(word);
    }
  }
}

// Libraries pass host pointers that their kernels ignore, or follow only in another mode.
bool Reach::may_follow(const model::Work& dispatch, const code::Argument& argument,
                       uint32_t at) const {
  const auto does = [&](const std::vector<gpu::Use>& use) {
    // A word of a struct that is only handed on is more often padding than a pointer.
    const bool is_likely = argument.is_pointer() || expects_ordinary_memory_;
    gpu::Use following =
        is_likely ? gpu::kAddresses | gpu::kHandedOn | gpu::kMayBeLoaded : gpu::kAddresses;
    if (expects_ordinary_memory_) following |= gpu::kStored;
    // Of an index that is followed by padding, only the low half goes into an address.
    return (use.at(at + sizeof(uint32_t)) & following) != 0;
  };
  code::Module& module = *dispatch.kernel->code->module();
  const code::Kernel& kernel = dispatch.kernel->kernel;
  return does(module.argument_use(kernel)) &&
         does(module.argument_use(kernel, {dispatch.arguments.begin(), dispatch.arguments.end()}));
}

void Reach::look_for_gap(const model::Work& dispatch, uint32_t at, const model::Region* region) {
  const code::Kernel& kernel = dispatch.kernel->kernel;
  const Word word = word_at(dispatch, at);
  const code::Argument* argument = argument_at(kernel, at);
  // The simulator runs HIP's own kernels, which may be given a signal's value.
  if (!argument || (!argument->is_pointer() && !model::looks_like_a_pointer(word)) ||
      (region && argument->is_const) || code::is_hip_builtin(kernel.name()) ||
      dispatch.resources.contains(at) || kernels_with_gaps_.contains(kernel.symbol) ||
      !may_follow(dispatch, *argument, at) ||
      (!argument->is_pointer() && !region && !interpose::is_readable(word))) {
    return;
  }
  kernels_with_gaps_.insert(kernel.symbol);
  note_gap(fmt::format(
      "kernel {} was given {}", code::short_name(kernel.name()),
      region ? "another process's memory, which the CPU cannot read here" : kOrdinaryMemory));
}

RecycledVector<Reach::Pointer> Reach::pointers_of(const model::Work& dispatch) {
  RecycledVector<Pointer> pointers;
  for (uint32_t at = 0; at < dispatch.arguments.size(); at += sizeof(Word)) {
    const Word word = word_at(dispatch, at);
    if (word == 0) continue;
    RegionPtr region =
        word - lowest_ <= highest_ - lowest_ ? map_.regions().find_near(word) : nullptr;
    if (!region || (region->is_imported && region->cpu_base == 0))
      look_for_gap(dispatch, at, region.get());
    if (!region) continue;
    note_written(*region);
    // The start of one array may also be the end of another.
    if (word == region->base) {
      if (const RegionPtr& before = map_.regions().find(word - 1);
          before && !visible_.contains(before))
        note_written(*before);
    }
    pointers.push_back({at, std::move(region)});
  }
  return pointers;
}

std::vector<Reach::Reached> Reach::of(const model::Work& dispatch,
                                      const std::function<void(const Reached&)>& search) {
  std::vector<Reached> reached;
  if (!dispatch.kernel) return reached;
  const auto write_all = [&](const RegionPtr& region) {
    if (!region || region->writable_end == region->writable_begin) return;
    note_written(*region);
    if (visible_.contains(region)) add_write(entry_for(reached, region));
  };
  write_all(dispatch.kernel->code);
  for (const auto& [offset, resource] : dispatch.resources)
    write_all(map_.regions().find(resource.data));
  const RecycledVector<Pointer> pointers = pointers_of(dispatch);
  for (const Pointer& pointer : pointers) {
    if (!visible_.contains(pointer.region)) continue;
    entry_for(reached, pointer.region)
        .pointers.push_back(word_at(dispatch, pointer.at) - pointer.region->base);
  }
  if (reached.empty() && escaped_.empty() && !has_ordinary_memory_escaped_) return reached;

  const code::Kernel& kernel = dispatch.kernel->kernel;
  code::Module& module = *dispatch.kernel->code->module();
  std::vector<uint32_t> offsets(pointers.size());
  std::ranges::transform(pointers, offsets.begin(), &Pointer::at);
  const gpu::Dispatch shape{api::bytes_of(dispatch.packet).substr(0, gpu::kShapeBytes),
                            dispatch.all_arguments, offsets};
  if (reached.empty() && !module.may_follow_loaded_pointers(kernel, offsets)) return reached;
  const gpu::Footprint footprint = module.footprint(kernel, shape);
  for (const gpu::Footprint::Stores& stores : footprint.stores) {
    const auto& [at, region] = pointers[stores.pointer];
    const code::Argument* argument = argument_at(kernel, at);
    if (!visible_.contains(region) || (argument && argument->is_const)) continue;
    const auto offset_of = [base = region->base](uint64_t address) {
      return address - std::min(address, base);
    };
    add_write(entry_for(reached, region),
              {{offset_of(stores.begin), offset_of(stores.end)}, stores.density});
  }
  for (const size_t stored : footprint.stored_pointers) escape(pointers[stored].region);
  if (!footprint.reads_through_loaded_pointers && !footprint.writes_through_loaded_pointers)
    return reached;

  for (size_t searched = 0;; search(reached[searched++])) {
    for (const RegionPtr& region : escaped_) {
      Reached& entry = entry_for(reached, region);
      if (footprint.writes_through_loaded_pointers) add_write(entry);
    }
    if (searched == reached.size()) break;
  }
  if (has_ordinary_memory_escaped_ && footprint.writes_through_loaded_pointers) {
    note_gap(fmt::format("kernel {} may follow a pointer to {}", code::short_name(kernel.name()),
                         kOrdinaryMemory));
  }
  return reached;
}

std::vector<Reach::Reached> Reach::everything(const model::Work& dispatch) {
  std::vector<Reached> reached = of(dispatch, [](const Reached&) {});
  has_assumed_everything_ = true;
  for (const RegionPtr& region : visible_) {
    const bool is_given = std::ranges::count(reached, region, &Reached::region) != 0;
    if (!is_given && region->kind() == model::RegionKind::kernarg) continue;
    Reached& entry = entry_for(reached, region);
    entry.is_given = is_given;
    add_write(entry);
  }
  return reached;
}

}  // namespace hsarr::recorder
