#include "core/code/module.h"

#include <hsarr/api/types.h>
#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "core/gpu/references.h"

namespace hsarr::code {
namespace {

constexpr uint64_t kDescriptorSize = 64;
constexpr size_t kEntryOffsetAt = 16;

uint64_t chain(uint64_t hash, std::string_view bytes) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), hash);
}

// Calls `work_out()` only for a new question. With `most` answers, it first forgets them all.
template <class Answer, class WorkOut>
const Answer& remembered(std::map<uint64_t, Answer>& answers, size_t most, uint64_t question,
                         const WorkOut& work_out) {
  const auto found = answers.find(question);
  if (found != answers.end()) return found->second;
  if (answers.size() == most) answers.clear();
  return answers[question] = work_out();
}

// The text that a constant begins with, if it is a C string. An assertion holds the path of its
// source, which is no part of what a kernel does, so a path counts from its last slash.
std::optional<std::string_view> text_at(std::string_view bytes) {
  const std::string_view text = bytes.substr(0, bytes.find('\0'));
  const auto is_text = [](char letter) {
    return letter >= ' ' || letter == '\n' || letter == '\t';
  };
  if (text.size() < 4 || text.size() == bytes.size() || !std::ranges::all_of(text, is_text)) {
    return std::nullopt;
  }
  const bool is_path = (text.starts_with('/') || text.starts_with("../")) &&
                       text.find_first_of("%\n") == std::string_view::npos;
  return is_path ? text.substr(text.rfind('/')) : text;
}

}  // namespace

std::string_view stable_name(std::string_view symbol) {
  for (const std::string_view suffix :
       {".intern.", ".static.", "__intern__", "__static__", ".llvm."}) {
    symbol = symbol.substr(0, symbol.find(suffix));
  }
  return symbol;
}

// Hashes all that one address leads to, each part once, in the order in which they are met.
class Module::Walk {
 public:
  Walk(Module& module, uint64_t start) : module_(module) { follow(start); }

  Closure run() && {
    // The list grows as it is read.
    for (size_t done = 0; done < parts_.size();) add_part(parts_[done++]);
    return std::move(result_);
  }

 private:
  void add(std::string_view bytes) { result_.fingerprint = chain(result_.fingerprint, bytes); }
  void add(uint64_t number) { add(api::bytes_of(number)); }

  void follow(uint64_t address) {
    const Definition* definition = module_.definition_at(address);
    const uint64_t start = definition ? definition->address : address;
    const auto [known, is_new] = numbers_.try_emplace(start, parts_.size());
    if (is_new) parts_.push_back(start);
    add(known->second);
    add(address - start);
  }

  void add_part(uint64_t address) {
    const Definition* definition = module_.definition_at(address);
    const Segment* segment = module_.object_.segment_at(address);
    if (!segment) return;
    const uint64_t room =
        std::min(module_.next_symbol_after(address), segment->address + segment->size) - address;
    const uint64_t size = definition ? definition->size : room;
    if (segment->is_executable) return add_code(address, module_.bytes_at(address, size));
    if (definition) return add_variable(*definition);

    // A constant with no symbol: an entry of the table of addresses, a string or an array.
    const auto relocations = relocations_in(address, 1);
    if (!relocations.empty() && module_.object_.is_in_address_table(address)) {
      return add_data(address, sizeof(uint64_t));
    }
    if (const auto text = text_at(module_.bytes_at(address, room))) return add(*text);
    add_data(address, std::min(room, module_.next_reference_after(address) - address));
  }

  void add_code(uint64_t address, std::string_view bytes) {
    std::string code(bytes);
    for (const gpu::Reference& reference : gpu::find_references(bytes, module_.processor_)) {
      code.replace(reference.low_literal, 4, 4, '\0').replace(reference.high_literal, 4, 4, '\0');
      follow(address + reference.target);
    }
    add(code);
  }

  void add_variable(const Definition& variable) {
    if (variable.is_writable || variable.is_global) add(stable_name(variable.name));
    add(variable.size);
    if (variable.name.ends_with(".kd")) return add_descriptor(variable.address);
    add_data(variable.address, variable.size);
    if (variable.is_global && relocations_in(variable.address, variable.size).empty()) {
      result_.variables.push_back(&variable);
    }
  }

  void add_descriptor(uint64_t address) {
    std::string descriptor(module_.bytes_at(address, kDescriptorSize));
    descriptor.resize(kDescriptorSize);
    follow(address + api::load<uint64_t>(std::string_view(descriptor).substr(kEntryOffsetAt)));
    add(descriptor.replace(kEntryOffsetAt, 8, 8, '\0'));
  }

  // Zeros at the end are left out, since they may be padding, or not in the file at all.
  void add_data(uint64_t address, uint64_t size) {
    std::string data(module_.bytes_at(address, size));
    for (const Relocation& relocation : relocations_in(address, size)) {
      const uint64_t at = relocation.address - address;
      if (at < data.size()) data.replace(at, relocation.width, relocation.width, '\0');
      add(at);
      add(stable_name(relocation.external));
      relocation.external.empty() ? follow(relocation.offset) : add(relocation.offset);
    }
    add(std::string_view(data).substr(0, data.find_last_not_of('\0') + 1));
  }

  std::span<const Relocation> relocations_in(uint64_t address, uint64_t size) const {
    const std::vector<Relocation>& all = module_.object_.relocations;
    return {std::ranges::lower_bound(all, address, {}, &Relocation::address),
            std::ranges::lower_bound(all, address + size, {}, &Relocation::address)};
  }

  Module& module_;
  std::vector<uint64_t> parts_;
  std::map<uint64_t, uint64_t> numbers_;  // by address
  Closure result_;
};

Module::Module(std::string bytes) : bytes_(std::move(bytes)), object_(read(bytes_)) {
  processor_ = object_.isa.substr(object_.isa.find("--") + 2);
}

void Module::index() {
  if (std::exchange(is_indexed_, true)) return;
  std::ranges::stable_sort(object_.relocations, {}, &Relocation::address);
  try {
    definitions_ = read_definitions(bytes_);
  } catch (const Malformed&) {
    // Everything is then taken to reach to the end of its segment.
  }
  std::ranges::stable_sort(definitions_, {}, &Definition::address);
  for (Definition& definition : definitions_) {
    // Code that was written by hand may not state its size.
    if (definition.size == 0) {
      definition.size = next_symbol_after(definition.address) - definition.address;
    }
    by_address_.insert(definition.address, definition.size, &definition);
    by_name_.emplace(stable_name(definition.name), &definition);
  }
}

std::string_view Module::bytes_at(uint64_t address, uint64_t size) const {
  const Segment* segment = object_.segment_at(address);
  if (!segment) return {};
  const uint64_t skipped = std::min(address - segment->address, segment->file_size);
  return std::string_view(bytes_).substr(segment->file_offset + skipped,
                                         std::min(size, segment->file_size - skipped));
}

uint64_t Module::next_symbol_after(uint64_t address) const {
  const auto next = std::ranges::upper_bound(definitions_, address, {}, &Definition::address);
  return next == definitions_.end() ? object_.image_size : next->address;
}

uint64_t Module::next_reference_after(uint64_t address) {
  if (!referenced_) {
    std::vector<uint64_t>& all = referenced_.emplace();
    for (const Segment& segment : object_.segments) {
      if (!segment.is_executable) continue;
      for (const auto& one :
           gpu::find_references(bytes_at(segment.address, segment.size), processor_)) {
        all.push_back(segment.address + one.target);
      }
    }
    for (const Relocation& relocation : object_.relocations) {
      if (relocation.external.empty()) all.push_back(relocation.offset);
    }
    std::ranges::sort(all);
  }
  const auto next = std::ranges::upper_bound(*referenced_, address);
  return next == referenced_->end() ? object_.image_size : *next;
}

const Definition* Module::definition_at(uint64_t address) {
  index();
  const auto* range = by_address_.holding(address);
  return range ? range->value : nullptr;
}

const Definition* Module::definition_named(std::string_view name) {
  index();
  const auto found = by_name_.find(stable_name(name));
  return found == by_name_.end() ? nullptr : found->second;
}

std::optional<uint64_t> Module::counterpart(Module& other, uint64_t address) {
  const Definition* theirs = other.definition_at(address);
  const Definition* own = theirs ? definition_named(theirs->name) : nullptr;
  if (!own || own->size != theirs->size) return std::nullopt;
  return own->address + (address - theirs->address);
}

const Module::Closure& Module::closure_of(uint64_t address) {
  const auto found = closures_.find(address);
  if (found != closures_.end()) return found->second;
  return closures_[address] = Walk(*this, address).run();
}

uint64_t Module::fingerprint(const Kernel& kernel) {
  return closure_of(kernel.address).fingerprint;
}

uint64_t Module::fingerprint(const Definition& definition) {
  return closure_of(definition.address).fingerprint;
}

const std::vector<const Definition*>& Module::variables_of(const Kernel& kernel) {
  return closure_of(kernel.address).variables;
}

gpu::KernelCode Module::code_of(const Kernel& kernel) {
  const Definition* function = definition_at(kernel.entry);
  const bool is_found = function && function->address == kernel.entry;
  return {processor_,
          is_found ? bytes_at(kernel.entry, function->size) : "",
          std::min<uint32_t>(kernel.visible_size(), kMaxArgumentsSize),
          kernel.arguments_register,
          kernel.first_preloaded_register,
          kernel.preloaded_offset,
          kernel.preloaded_words,
          kernel.private_segment_size != 0 || kernel.uses_dynamic_stack,
          kernel.packet_register,
          kernel.workgroup_id_registers,
          kernel.work_item_ids,
          processor_ == "gfx90a" || processor_ >= "gfx94"};
}

const std::optional<gpu::FlowGraph>& Module::graph_of(const Kernel& kernel) {
  constexpr size_t kMostRemembered = 16;  // a large kernel's takes megabytes
  return remembered(graphs_, kMostRemembered, kernel.address,
                    [&] { return gpu::build_flow_graph(code_of(kernel)); });
}

gpu::Footprint Module::footprint(const Kernel& kernel, const gpu::Dispatch& dispatch) {
  constexpr size_t kMostRemembered = 1024;
  uint64_t question = chain(chain(kernel.address, dispatch.shape), dispatch.arguments);
  for (const uint32_t offset : dispatch.pointers) question = chain(question, api::bytes_of(offset));
  return remembered(footprints_, kMostRemembered, question, [&] {
    return gpu::find_footprint(code_of(kernel), graph_of(kernel), dispatch);
  });
}

bool Module::may_follow_loaded_pointers(const Kernel& kernel, std::span<const uint32_t> pointers) {
  uint64_t question = kernel.address;
  for (const uint32_t offset : pointers) question = chain(question, api::bytes_of(offset));
  return remembered(followers_, SIZE_MAX, question, [&] {
    const gpu::Footprint any = footprint(kernel, {.pointers = pointers});
    return any.reads_through_loaded_pointers || any.writes_through_loaded_pointers;
  });
}

const std::vector<gpu::Use>& Module::argument_use(const Kernel& kernel) {
  return remembered(uses_, SIZE_MAX, kernel.address,
                    [&] { return gpu::find_argument_use(code_of(kernel), graph_of(kernel)); });
}

const std::vector<gpu::Use>& Module::argument_use(
    const Kernel& kernel, const std::vector<std::optional<uint8_t>>& known) {
  constexpr size_t kMostRemembered = 1024;
  uint64_t question = kernel.address;
  for (const std::optional<uint8_t>& byte : known) {
    question = chain(question, api::bytes_of(byte ? int{*byte} : -1));
  }
  return remembered(known_uses_, kMostRemembered, question, [&] {
    return gpu::find_argument_use(code_of(kernel), graph_of(kernel), known);
  });
}

}  // namespace hsarr::code
