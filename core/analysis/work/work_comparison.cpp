#include "core/analysis/work/work_comparison.h"

#include <hsarr/api/value.h>

#include "core/analysis/work/argument_comparison.h"
#include "core/analysis/work/work_text.h"
#include "core/code/mangled_name.h"
#include "core/code/module.h"

namespace hsarr::analysis {
namespace {

using model::RegionKind;

// Whether two offsets in rebuilt code are the same byte of the same kernel, function or variable.
bool is_same_code(const model::Region& was, uint64_t was_at, const model::Region& is,
                  uint64_t is_at) {
  code::Module* const old_module = was.module();
  code::Module* const new_module = is.module();
  return old_module && new_module && was.agent_tag == is.agent_tag &&
         new_module->counterpart(*old_module, was_at) == is_at &&
         old_module->fingerprint(*old_module->definition_at(was_at)) ==
             new_module->fingerprint(*new_module->definition_at(is_at));
}

class WorkComparison {
 public:
  WorkComparison(const RecordedWork& recorded, const model::Work& other, OtherRun& run)
      : recorded_(recorded), other_(other), run_(run) {}

  // Everything but a kernel's arguments.
  std::optional<FieldDifference> first_difference() && {
    const auto kind_of = [](const std::optional<code::Transfer>& transfer) -> std::string {
      return !transfer ? "a dispatch" : transfer->is_fill() ? "a fill" : "a copy";
    };
    if (kind_of(recorded_.transfer) != kind_of(other_.transfer)) {
      differ("the kind of work", kind_of(recorded_.transfer), kind_of(other_.transfer));
    } else if (other_.transfer) {
      compare_transfers();
    } else {
      compare_kernels();
      compare_packets();
    }
    return std::move(found_);
  }

 private:
  void differ(std::string field, std::string expected, std::string actual) {
    if (!found_) found_ = {std::move(field), std::move(expected), std::move(actual)};
  }

  void expect_equal(std::string_view field, uint64_t expected, uint64_t actual) {
    if (expected == actual) return;
    differ(std::string(field), std::to_string(expected), std::to_string(actual));
  }

  void compare_side(const char* field, const RecordedPointer& recorded, uint64_t address) {
    const model::Region* region = run_.region_at(address);
    const bool was_on_host = !recorded.inside || recorded.inside->is_on_host();
    if (was_on_host && (!region || region->is_on_host())) return;
    if (run_.is_same_place(recorded, address)) return;
    const bool is_in_rebuilt_code = region && !was_on_host && is_rebuilt(*recorded.inside, *region);
    differ(field, place_text(recorded),
           run_.place_text(address) + (is_in_rebuilt_code ? " (rebuilt)" : ""));
  }

  void compare_transfers() {
    const code::Transfer& was = *recorded_.transfer;
    const code::Transfer& is = *other_.transfer;
    expect_equal("size", was.extent.width, is.extent.width);
    expect_equal("height", was.extent.height, is.extent.height);
    expect_equal("depth", was.extent.depth, is.extent.depth);
    for (const auto side : {&code::Transfer::to, &code::Transfer::from}) {
      if (is.extent.height > 1) {
        expect_equal("row pitch", (was.*side).row_pitch, (is.*side).row_pitch);
      }
      if (is.extent.depth > 1) {
        expect_equal("slice pitch", (was.*side).slice_pitch, (is.*side).slice_pitch);
      }
    }
    compare_side("destination", recorded_.to, is.to.address);
    if (!is.is_fill()) compare_side("source", recorded_.from, is.from.address);
    if (recorded_.arguments == other_.arguments) return;
    is.is_fill() ? differ("pattern", value_text(recorded_.arguments), value_text(other_.arguments))
                 : differ("the place in the image", api::printable(recorded_.arguments),
                          api::printable(other_.arguments));
  }

  void compare_kernels() {
    const std::string_view name = other_.kernel ? other_.kernel->kernel.name() : "";
    if (code::stable_name(name) != code::stable_name(recorded_.kernel)) {
      const auto text_of =
          kernel_text(name) != kernel_text(recorded_.kernel) ? kernel_text : whole_kernel_text;
      return differ("kernel", text_of(recorded_.kernel), text_of(name));
    }
    if (!other_.kernel || !recorded_.code || !is_rebuilt(*recorded_.code, *other_.kernel->code)) {
      return;
    }
    const model::Region& was = *recorded_.code;
    const model::Region& is = *other_.kernel->code;
    if (was.agent_tag != is.agent_tag)
      return differ("the GPU", "that of " + recorded_.code->name, "another");
    if (!is_same_code(was, recorded_.packet.kernel_object - was.base, is,
                      other_.kernel->kernel.address)) {
      differ("the code of kernel " + kernel_text(name) + ", with what it calls and its constants,",
             was.module() ? "that of " + recorded_.code->name : "in a file that the log lacks",
             "different");
    }
  }

  void compare_packets() {
    const hsa_kernel_dispatch_packet_t& was = recorded_.packet;
    const hsa_kernel_dispatch_packet_t& is = other_.packet;
    expect_equal("grid_size_x", was.grid_size_x, is.grid_size_x);
    expect_equal("grid_size_y", was.grid_size_y, is.grid_size_y);
    expect_equal("grid_size_z", was.grid_size_z, is.grid_size_z);
    expect_equal("workgroup_size_x", was.workgroup_size_x, is.workgroup_size_x);
    expect_equal("workgroup_size_y", was.workgroup_size_y, is.workgroup_size_y);
    expect_equal("workgroup_size_z", was.workgroup_size_z, is.workgroup_size_z);
    expect_equal("group_segment_size", was.group_segment_size, is.group_segment_size);
    expect_equal("private_segment_size", was.private_segment_size, is.private_segment_size);
    expect_equal("size of the arguments", recorded_.arguments.size(), other_.arguments.size());
  }

  const RecordedWork& recorded_;
  const model::Work& other_;
  OtherRun& run_;
  std::optional<FieldDifference> found_;
};

}  // namespace

bool OtherRun::is_same_place(const RecordedPointer& recorded, uint64_t address) {
  for (const uint64_t was_past : {0, 1}) {
    RecordedRegion* was = was_past != 0 ? recorded.past : recorded.inside;
    for (const uint64_t is_past : {0, 1}) {
      const model::Region* is = was ? region_at(address - is_past) : nullptr;
      if (!is) continue;
      const uint64_t was_at = recorded.address - was->base;
      const uint64_t is_at = address - is->base;
      const bool both_locked = was->kind() == RegionKind::locked && is->kind() == was->kind();
      const bool fits = is_rebuilt(*was, *is)
                            ? is_same_code(*was, was_at - is_past, *is, is_at - is_past)
                            : both_locked || is_at == was_at;
      if (fits && pair(*was, address - is_past, both_locked ? is_at - was_at : 0)) return true;
    }
  }
  return false;
}

WorkDifferences compare_work(const RecordedWork& recorded, const model::Work& other, OtherRun& run,
                             const WorkSuppressions& suppressions) {
  std::optional<FieldDifference> found = WorkComparison(recorded, other, run).first_difference();
  if (found || other.transfer || !other.kernel) return {std::move(found)};
  return compare_arguments(recorded, other, run, suppressions);
}

}  // namespace hsarr::analysis
