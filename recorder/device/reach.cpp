#include "recorder/device/reach.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/code/mangled_name.h"
#include "core/code/module.h"
#include "recorder/recording.h"

namespace hsarr::recorder {

using model::RegionPtr;

void Reach::add(const RegionPtr& region) {
  targets_[region.get()] = {};
  lowest_ = std::min(lowest_, region->base);
  highest_ = std::max(highest_, region->base + region->size());
}

std::function<void(std::string_view)> Reach::pointer_finder(const RegionPtr& holder,
                                                            bool* has_addresses) {
  return [this, own = holder.get(), has_addresses](std::string_view bytes) {
    const model::Region* latest = own;
    for (size_t at = 0; at + sizeof(Word) <= bytes.size(); at += sizeof(Word)) {
      const auto word = api::load<Word>({bytes.data() + at, sizeof(Word)});
      if (model::looks_like_a_pointer(word) && has_addresses) *has_addresses = true;
      if (word - lowest_ >= highest_ - lowest_ || latest->holds(word)) continue;
      if (const RegionPtr target = map_.regions().find(word)) {
        latest = target.get();
        targets_[own].found.insert(target);
      }
    }
  };
}

void Reach::note_copy(const RegionPtr& from, const RegionPtr& to) {
  const std::set<RegionPtr>& found = targets_[from.get()].found;
  if (from != to) targets_[to.get()].found.insert(found.begin(), found.end());
}

std::vector<RegionPtr> Reach::named_by(const model::Work& dispatch) const {
  std::vector<RegionPtr> named;
  const auto add_named = [&](const RegionPtr& region) {
    if (region && std::ranges::count(named, region) == 0) named.push_back(region);
  };
  const std::string_view arguments = dispatch.arguments;
  for (size_t at = 0; at < arguments.size(); at += sizeof(Word)) {
    add_named(map_.regions().find_near(api::load<Word>(arguments.substr(at))));
  }
  for (const auto& [offset, resource] : dispatch.resources)
    add_named(map_.regions().find(resource.data));
  const RegionPtr& code = dispatch.kernel->code;
  if (code->writable_end > code->writable_begin) add_named(code);
  return named;
}

// Libraries pass host pointers that their kernels ignore, or follow only in another mode.
bool Reach::may_follow(const model::Work& dispatch, const code::Argument& argument,
                       uint32_t at) const {
  const auto does = [&](const std::vector<gpu::Use>& use) {
    // A word of a struct that is only handed on is more often padding than a pointer.
    const bool is_likely = argument.is_pointer() || expects_ordinary_memory_;
    const gpu::Use following =
        is_likely ? gpu::kAddresses | gpu::kHandedOn | gpu::kMayBeLoaded : gpu::kAddresses;
    // Of an index that is followed by padding, only the low half goes into an address.
    return (use.at(at + sizeof(uint32_t)) & following) != 0;
  };
  code::Module& module = *dispatch.kernel->code->module();
  const code::Kernel& kernel = dispatch.kernel->kernel;
  return does(module.argument_use(kernel)) &&
         does(module.argument_use(kernel, {dispatch.arguments.begin(), dispatch.arguments.end()}));
}

void Reach::look_for_gaps(const model::Work& dispatch) {
  const code::Kernel& kernel = dispatch.kernel->kernel;
  // The simulator runs HIP's own kernels, which may be given a signal's value.
  if (code::is_hip_builtin(kernel.name())) return;
  for (const code::Argument& argument : kernel.arguments) {
    const size_t end = std::min<size_t>(argument.offset + argument.size, dispatch.arguments.size());
    for (uint32_t at = (argument.offset + 7) / 8 * 8; at + sizeof(Word) <= end;
         at += sizeof(Word)) {
      const Word word = api::load<Word>(std::string_view(dispatch.arguments).substr(at));
      if (argument.is_pointer() ? word == 0 : !model::looks_like_a_pointer(word)) continue;
      const RegionPtr region = map_.regions().find_near(word);
      const bool is_unwatched_import =
          region && region->is_imported && region->cpu_base == 0 && !argument.is_const;
      if ((region && !is_unwatched_import) || dispatch.resources.contains(at) ||
          kernels_with_gaps_.contains(kernel.symbol) || !may_follow(dispatch, argument, at)) {
        continue;
      }
      char byte = 0;
      if (!argument.is_pointer() && !region && !interpose::read_safely(word, &byte, 1)) continue;
      kernels_with_gaps_.insert(kernel.symbol);
      note_gap(fmt::format("kernel {} was given {}", code::short_name(kernel.name()),
                           region ? "another process's memory, which the CPU cannot read here"
                                  : "memory that is neither allocated nor locked through HSA"));
    }
  }
}

void Reach::for_each_reached(const model::Work& dispatch, uint32_t author,
                             const std::function<void(const RegionPtr&)>& visit) {
  if (!dispatch.kernel) return;
  look_for_gaps(dispatch);
  std::vector<RegionPtr> reached = named_by(dispatch);
  // The kernel may store any of these pointers where we cannot look.
  for (const RegionPtr& holder : reached) {
    if (holder->cpu_base != 0) continue;
    targets_[holder.get()].handed_with[author].insert(reached.begin(), reached.end());
  }
  std::set<RegionPtr> seen(reached.begin(), reached.end());
  for (size_t i = 0; i < reached.size(); ++i) {
    const RegionPtr region = reached[i];
    visit(region);
    Targets& targets = targets_[region.get()];
    for (std::set<RegionPtr>* some : {&targets.found, &targets.handed_with[author]}) {
      std::erase_if(*some, [&](const RegionPtr& one) { return !targets_.contains(one.get()); });
      for (const RegionPtr& target : *some) {
        if (seen.insert(target).second) reached.push_back(target);
      }
    }
  }
}

}  // namespace hsarr::recorder
