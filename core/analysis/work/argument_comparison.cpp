#include "core/analysis/work/argument_comparison.h"

#include <fmt/format.h>
#include <hsarr/api/value.h>

#include <algorithm>

#include "core/analysis/work/work_text.h"
#include "core/code/mangled_name.h"
#include "core/code/module.h"

namespace hsarr::analysis {
namespace {

// The part of one argument that lies in one aligned word.
struct Part {
  const code::Argument& argument;
  size_t index;
  uint32_t at;
  std::string_view was;
  std::string_view is;
  bool is_other_place = false;  // so every byte counts as changed
};

enum class Verdict : uint8_t { harmless, doubtful, different };

class ArgumentComparison {
 public:
  ArgumentComparison(const RecordedWork& recorded, const model::Work& other, OtherRun& run,
                     const WorkSuppressions& suppressions)
      : recorded_(recorded),
        other_(other),
        run_(run),
        suppressions_(suppressions),
        kernel_(other.kernel->kernel),
        all_arguments_{.size = static_cast<uint32_t>(other.arguments.size())} {}

  WorkDifferences run() && {
    if (!kernel_.has_metadata) find_changes(all_arguments_, 0);
    for (size_t i = 0; i < kernel_.arguments.size(); ++i) {
      if (!kernel_.arguments[i].is_hidden()) find_changes(kernel_.arguments[i], i);
    }
    WorkDifferences found;
    if (!changed_.empty()) find_use();
    for (const Part& part : changed_) {
      const Verdict verdict = judge(part);
      if (verdict == Verdict::different) return {describe(part)};
      if (verdict == Verdict::doubtful) found.doubts.push_back(describe(part));
    }
    return found;
  }

 private:
  const RecordedPointer* pointer_in(const Part& part) const {
    const auto found = recorded_.pointers.find(part.at);
    const bool is_one = part.is.size() == sizeof(Word) && found != recorded_.pointers.end();
    return is_one ? &found->second : nullptr;
  }

  static const model::Resource* resource_in(const std::map<uint32_t, model::Resource>& resources,
                                            const Part& part) {
    const auto found = resources.find(part.at);
    return part.is.size() == sizeof(Word) && found != resources.end() ? &found->second : nullptr;
  }

  bool has_changed(Part& part) {
    const RecordedPointer* pointer = pointer_in(part);
    const model::Resource* was = resource_in(recorded_.resources, part);
    const model::Resource* is = resource_in(other_.resources, part);
    if (was && is) {
      part.is_other_place = was->description != is->description ||
                            (pointer && !run_.is_same_place(*pointer, is->data));
      return part.is_other_place;
    }
    if (!pointer) return part.was != part.is;
    const Word word = api::load<Word>(part.is);
    if (run_.is_same_place(*pointer, word)) return false;
    // Where no type says that it is a pointer, an equal number may only look like one.
    part.is_other_place = part.argument.is_pointer();
    return part.is_other_place || part.was != part.is;
  }

  void find_changes(const code::Argument& argument, size_t index) {
    const size_t end = std::min<size_t>(argument.offset + argument.size, other_.arguments.size());
    for (size_t at = argument.offset, next = 0; at < end; at = next) {
      next = std::min(at / sizeof(Word) * sizeof(Word) + sizeof(Word), end);
      Part part{argument, index, static_cast<uint32_t>(at),
                std::string_view(recorded_.arguments).substr(at, next - at),
                std::string_view(other_.arguments).substr(at, next - at)};
      if (has_changed(part)) changed_.push_back(part);
    }
  }

  // First for any values, which is remembered for each kernel and settles most changes.
  void find_use() {
    code::Module* const module = other_.kernel->code->module();
    if (!module) return;
    use_ = &module->argument_use(kernel_);
    is_stub_ = std::ranges::count(*use_, 0) == std::ssize(*use_);
    if (is_stub_ ||
        std::ranges::all_of(changed_, [&](const Part& part) { return use_of(part) == 0; }))
      return;
    std::vector<std::optional<uint8_t>> known(other_.arguments.size());
    for (size_t at = 0; at < known.size(); ++at) {
      if (other_.arguments[at] == recorded_.arguments[at]) known[at] = other_.arguments[at];
    }
    use_ = &module->argument_use(kernel_, known);
  }

  gpu::Use use_at(size_t at) const {
    return use_ && !is_stub_ && at < use_->size() ? (*use_)[at] : gpu::kHandedOn;
  }

  gpu::Use use_of(const Part& part) const {
    gpu::Use use = 0;
    for (size_t i = 0; i < part.is.size(); ++i) {
      const size_t at = part.at + i;
      const gpu::Use own = use_at(at);
      if (own != 0 && (part.is_other_place || part.was[i] != part.is[i]) &&
          !suppressions_.covers(kernel_.name(), part.index + 1, at - part.argument.offset)) {
        use |= own;
      }
    }
    return use;
  }

  // Without a mangled name, whatever fits in a word is taken for one.
  bool is_number(const Part& part) {
    if (!types_) types_ = code::parameter_types(kernel_.name());
    const auto is_visible = [](const code::Argument& argument) { return !argument.is_hidden(); };

    if (std::ssize(*types_) != std::ranges::count_if(kernel_.arguments, is_visible) ||
        part.index >= types_->size()) {
      return part.argument.size <= sizeof(Word);
    }
    return code::is_arithmetic((*types_)[part.index]);
  }

  Verdict judge(const Part& part) {
    const gpu::Use use = use_of(part);
    if (use == 0) return Verdict::harmless;
    const Word was = api::load<Word>(part.was);
    const Word is = api::load<Word>(part.is);
    const bool is_declared = part.argument.is_pointer();
    const bool is_scalar = !is_declared && is_number(part);
    const bool was_known = pointer_in(part) || resource_in(recorded_.resources, part);
    const bool is_known = run_.region_at(is) || resource_in(other_.resources, part);

    const bool are_host_pointers =
        !was_known && !is_known &&
        (is_declared ? was != 0 && is != 0 : looks_like_a_pointer(was) && looks_like_a_pointer(is));
    // A number, and padding that holds half an old address, look like a pointer too.
    const bool is_used_whole = (use_at(part.at + sizeof(uint32_t)) & gpu::kSurelyUsed) != 0;
    if (are_host_pointers && (is_declared || is_used_whole)) {
      const bool is_stored = (use & gpu::kStored) != 0;
      return is_stored || is_scalar ? Verdict::doubtful : Verdict::harmless;
    }
    if (is_declared || (is_scalar && !are_host_pointers) || (was_known && is_known))
      return Verdict::different;

    if (is_stub_) return Verdict::harmless;

    // An argument of one byte is no array, so no index leads to it.
    if (use == gpu::kMayBeLoaded && part.argument.size == 1) return Verdict::harmless;
    // A struct that is stored whole takes its padding along, which is often half an old address.
    const bool may_be_padding = (use & (gpu::kSteers | gpu::kAddresses)) == 0 &&
                                static_cast<uint32_t>(was ^ is) == 0 &&
                                (looks_like_a_pointer(was) || looks_like_a_pointer(is));
    return (use & gpu::kSurelyUsed) != 0 && !may_be_padding ? Verdict::different
                                                            : Verdict::doubtful;
  }

  FieldDifference describe(const Part& part) const {
    const code::Argument& argument = part.argument;
    const uint64_t first = part.at - argument.offset;
    const RecordedPointer* pointer = pointer_in(part);
    const Word word = api::load<Word>(part.is);
    FieldDifference difference{
        fmt::format("argument {}{}{}", part.index + 1,
                    argument.name.empty() ? "" : " (" + api::printable(argument.name) + ")",
                    argument.size > sizeof(Word) ? fmt::format(" at byte {}", first) : ""),
        pointer ? place_text(*pointer) : value_text(part.was),
        pointer || run_.region_at(word) ? run_.place_text(word) : value_text(part.is),
        WorkSuppressions::line_for(kernel_.name(), doubtful_bytes(part))};
    const auto name = [](const model::Resource& resource, const std::string& data) {
      return fmt::format("{} {}{}", resource.name, resource.description,
                         resource.data != 0 ? " in " + data : "");
    };
    if (const model::Resource* was = resource_in(recorded_.resources, part)) {
      difference.expected = name(*was, place_text(pointer ? *pointer : RecordedPointer{was->data}));
    }
    if (const model::Resource* is = resource_in(other_.resources, part)) {
      difference.actual = name(*is, run_.place_text(is->data));
    }
    return difference;
  }

  // Other bytes of the same padding or pointer will differ in other runs. But a field that shares
  // the word stays under watch if the change keeps to the other half.
  static ArgumentBytes doubtful_bytes(const Part& part) {
    const Word was = api::load<Word>(part.was);
    const Word is = api::load<Word>(part.is);
    const uint64_t start = part.at - part.argument.offset;
    ArgumentBytes bytes{part.index + 1, start, start + part.is.size() - 1};
    if (part.is.size() < sizeof(Word) || part.is_other_place) return bytes;
    if (static_cast<uint32_t>(was ^ is) == 0) {
      bytes.first += 4;
    } else if ((was ^ is) >> 32 == 0 && !looks_like_a_pointer(is)) {
      bytes.last -= 4;
    }
    return bytes;
  }

  const RecordedWork& recorded_;
  const model::Work& other_;
  OtherRun& run_;
  const WorkSuppressions& suppressions_;
  const code::Kernel& kernel_;
  const code::Argument all_arguments_;  // of a kernel that has no metadata
  std::vector<Part> changed_;
  const std::vector<gpu::Use>* use_ = nullptr;
  bool is_stub_ = false;
  std::optional<std::vector<std::string>> types_;
};

}  // namespace

WorkDifferences compare_arguments(const RecordedWork& recorded, const model::Work& other,
                                  OtherRun& run, const WorkSuppressions& suppressions) {
  return ArgumentComparison(recorded, other, run, suppressions).run();
}

}  // namespace hsarr::analysis
