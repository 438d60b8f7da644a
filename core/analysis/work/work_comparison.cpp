#include "core/analysis/work/work_comparison.h"

#include <fmt/core.h>
#include <hsarr/api/value.h>

#include "core/analysis/work/work_text.h"

namespace hsarr::analysis {
namespace {

using model::RegionKind;

class WorkComparison {
 public:
  WorkComparison(const RecordedWork& recorded, const model::Work& live, OtherRun& run,
                 StructChanges struct_changes);

  WorkDifferences found;

 private:
  void compare_transfers();
  void compare_dispatches();
  void compare_argument(const code::Argument& argument, size_t index);
  void compare_side(const char* field, const RecordedPointer& recorded, uint64_t live);
  void expect_equal(std::string_view field, uint64_t expected, uint64_t actual);
  void differ(std::string field, std::string expected, std::string actual);
  bool same_place(const RecordedPointer& recorded, uint64_t live);

  const RecordedWork& recorded_;
  const model::Work& live_;
  OtherRun& run_;
  StructChanges struct_changes_;
};

WorkComparison::WorkComparison(const RecordedWork& recorded, const model::Work& live, OtherRun& run,
                               StructChanges struct_changes)
    : recorded_(recorded), live_(live), run_(run), struct_changes_(struct_changes) {
  const auto kind_of = [](const std::optional<code::Transfer>& transfer) -> std::string_view {
    return !transfer ? "a dispatch" : transfer->is_fill() ? "a fill" : "a copy";
  };
  if (kind_of(recorded.transfer) != kind_of(live.transfer)) {
    differ("the kind of work", std::string(kind_of(recorded.transfer)),
           std::string(kind_of(live.transfer)));
  } else if (live.transfer) {
    compare_transfers();
  } else {
    compare_dispatches();
  }
}

void WorkComparison::differ(std::string field, std::string expected, std::string actual) {
  if (!found.certain) found.certain = {std::move(field), std::move(expected), std::move(actual)};
}

void WorkComparison::expect_equal(std::string_view field, uint64_t expected, uint64_t actual) {
  if (expected != actual)
    differ(std::string(field), std::to_string(expected), std::to_string(actual));
}

bool WorkComparison::same_place(const RecordedPointer& recorded, uint64_t live) {
  for (RecordedRegion* was : {recorded.inside, recorded.past}) {
    for (const uint64_t address : {live, live - 1}) {
      const model::Region* is = was ? run_.region_at(address) : nullptr;
      if (!is) continue;
      const uint64_t shift = (live - is->base) - (recorded.address - was->base);
      const bool both_locked =
          was->kind() == RegionKind::locked && is->kind() == RegionKind::locked;
      if ((both_locked || shift == 0) && run_.pair(*was, address, shift)) return true;
    }
  }
  return false;
}

void WorkComparison::compare_side(const char* field, const RecordedPointer& recorded,
                                  uint64_t live) {
  const model::Region* region = run_.region_at(live);
  const bool was_on_host = !recorded.inside || recorded.inside->is_on_host();
  if (was_on_host && (!region || region->is_on_host())) return;
  if (!same_place(recorded, live)) differ(field, place_text(recorded), run_.place_text(live));
}

void WorkComparison::compare_transfers() {
  const code::Transfer& was = *recorded_.transfer;
  const code::Transfer& is = *live_.transfer;
  expect_equal("size", was.extent.width, is.extent.width);
  expect_equal("height", was.extent.height, is.extent.height);
  expect_equal("depth", was.extent.depth, is.extent.depth);
  for (const auto side : {&code::Transfer::to, &code::Transfer::from}) {
    if (is.extent.height > 1)
      expect_equal("row pitch", (was.*side).row_pitch, (is.*side).row_pitch);
    if (is.extent.depth > 1)
      expect_equal("slice pitch", (was.*side).slice_pitch, (is.*side).slice_pitch);
  }
  compare_side("destination", recorded_.to, is.to.address);
  if (!is.is_fill()) return compare_side("source", recorded_.from, is.from.address);
  if (recorded_.arguments != live_.arguments) {
    differ("pattern", value_text(recorded_.arguments), value_text(live_.arguments));
  }
}

void WorkComparison::compare_dispatches() {
  const std::string_view name = live_.kernel ? live_.kernel->kernel.name() : "";
  if (name != recorded_.kernel)
    return differ("kernel", kernel_text(recorded_.kernel), kernel_text(name));
  if (live_.kernel && recorded_.code->identity.tag != live_.kernel->code->identity.tag) {
    return differ("code object or GPU", recorded_.code->name,
                  run_.place_text(live_.kernel->code->base));
  }
  const hsa_kernel_dispatch_packet_t& was = recorded_.packet;
  const hsa_kernel_dispatch_packet_t& is = live_.packet;
  expect_equal("grid_size_x", was.grid_size_x, is.grid_size_x);
  expect_equal("grid_size_y", was.grid_size_y, is.grid_size_y);
  expect_equal("grid_size_z", was.grid_size_z, is.grid_size_z);
  expect_equal("workgroup_size_x", was.workgroup_size_x, is.workgroup_size_x);
  expect_equal("workgroup_size_y", was.workgroup_size_y, is.workgroup_size_y);
  expect_equal("workgroup_size_z", was.workgroup_size_z, is.workgroup_size_z);
  expect_equal("group_segment_size", was.group_segment_size, is.group_segment_size);
  expect_equal("private_segment_size", was.private_segment_size, is.private_segment_size);
  expect_equal("size of the arguments", recorded_.arguments.size(), live_.arguments.size());
  if (found.certain || !live_.kernel) return;

  const code::Kernel& kernel = live_.kernel->kernel;
  if (!kernel.has_metadata)
    compare_argument({.size = static_cast<uint32_t>(live_.arguments.size())}, 0);
  for (size_t i = 0; i < kernel.arguments.size(); ++i) {
    if (!kernel.arguments[i].is_hidden()) compare_argument(kernel.arguments[i], i);
  }
}

void WorkComparison::compare_argument(const code::Argument& argument, size_t index) {
  const size_t end = std::min<size_t>(argument.offset + argument.size, live_.arguments.size());
  for (size_t at = argument.offset, next = 0; at < end; at = next) {
    next = std::min(at / sizeof(Word) * sizeof(Word) + sizeof(Word), end);
    const auto was = std::string_view(recorded_.arguments).substr(at, next - at);
    const auto is = std::string_view(live_.arguments).substr(at, next - at);
    const auto field = [&] {
      return fmt::format(
          "argument {}{}{}", index + 1,
          argument.name.empty() ? "" : " (" + api::printable(argument.name) + ")",
          argument.size > sizeof(Word) ? fmt::format(" at byte {}", at - argument.offset) : "");
    };
    const Word live = api::load<Word>(is);
    const auto pointer =
        is.size() == sizeof(Word) ? recorded_.pointers.find(at) : recorded_.pointers.end();
    // Padding can hold a stale pointer, so in a struct only two live pointers surely differ.
    const bool is_scalar = argument.size <= sizeof(Word);
    if (pointer != recorded_.pointers.end()) {
      if (same_place(pointer->second, live) || (was == is && !argument.is_pointer())) continue;
      if (is_scalar || run_.region_at(live)) {
        return differ(field(), place_text(pointer->second), run_.place_text(live));
      }
    }
    if (was == is) continue;
    const Word old = api::load<Word>(was);
    const bool are_host_pointers =
        !run_.region_at(live) &&
        (argument.is_pointer() ? old != 0 && live != 0
                               : looks_like_a_pointer(old) && looks_like_a_pointer(live));
    const bool counts = is_scalar || (struct_changes_ == StructChanges::count_unless_addresses &&
                                      !code::is_hip_builtin(recorded_.kernel) &&
                                      !looks_like_a_pointer(old) && !looks_like_a_pointer(live));
    if (counts && !are_host_pointers) return differ(field(), value_text(was), value_text(is));
    if (!found.doubtful && !code::is_hip_builtin(recorded_.kernel))
      found.doubtful = {field(), value_text(was), value_text(is)};
  }
}

}  // namespace

WorkDifferences compare_work(const RecordedWork& recorded, const model::Work& other, OtherRun& run,
                             StructChanges struct_changes) {
  return WorkComparison(recorded, other, run, struct_changes).found;
}

}  // namespace hsarr::analysis
