#include "core/analysis/work/names.h"

#include <fmt/core.h>

#include "core/model/region.h"

namespace hsarr::analysis {
namespace {

using api::Role;
using api::Type;
using api::Word;

// No call creates these: they are found in an executable or a code object.
bool is_discovered(Type type) {
  return type == Type::symbol || type == Type::code_symbol || type == Type::loaded_code_object;
}

bool is_about_code(const log::Record& record, log::Event event, size_t kind_param) {
  return record.entry->event == event && record.args[kind_param] == Word(model::RegionKind::code);
}

}  // namespace

std::string_view noun_of_new_memory(const log::Record& record) {
  const api::FunctionInfo& info = record.info();
  const std::span<const api::Param> params = info.params();
  for (size_t i = 0; i < params.size(); ++i) {
    if (params[i].role != Role::creates || params[i].type != Type::address) continue;
    if (!record.succeeded() || api::load<Word>(record.bytes(log::output_of(i))) == 0) break;
    return info.find_param("host_ptr") ? "locked" : "alloc";
  }
  return {};
}

std::string name_within(const std::string& name, uint64_t offset) {
  return offset == 0 ? name : fmt::format("{}+{:#x}", name, offset);
}

void Names::advance(const log::Record& record) {
  if (just_destroyed_) remove(just_destroyed_->first, just_destroyed_->second);
  just_destroyed_.reset();
  just_created_.clear();
  while (!unborn_.empty() && unborn_.begin()->first <= record.start) {
    add(unborn_.extract(unborn_.begin()).mapped());
  }

  if (record.entry->event == log::Event::runtime_opened) {
    machine_objects_.clear();
    memory_.clear();
  } else if (record.entry->event == log::Event::machine_object) {
    machine_objects_[record.args[0]] = record.bytes(log::input_of(1));
  } else if (is_about_code(record, log::Event::region, 2)) {
    add({Type::address, record.args[0], record.args[1], next_name("code")});
  } else if (is_about_code(record, log::Event::region_end, 1)) {
    remove(Type::address, record.args[0]);
  }
  discover(record);
  if (!record.succeeded()) return;
  const std::span<const api::Param> params = record.info().params();
  for (size_t i = 0; i < params.size(); ++i) {
    if (params[i].role == Role::creates) create(record, i);
    if (params[i].role == Role::destroys) just_destroyed_ = {params[i].type, record.args[i]};
  }
  for (const Object& object : just_created_) unborn_.emplace(record.end, object);
}

void Names::create(const log::Record& record, size_t param) {
  const api::Param& described = record.info().params()[param];
  const Word value = api::load<Word>(record.bytes(log::output_of(param)));
  if (value == 0) return;
  if (described.type != Type::address) {
    const std::string name = next_name(api::info(described.type).name);
    just_created_.push_back({described.type, value, 0, name});
    if (is_discovered(described.type)) just_created_.back().parent = record.args[0];
    // A soft queue's doorbell is the program's own signal, and keeps that name.
    const Word doorbell = api::load<Word>(record.bytes(log::Piece::doorbell));
    if (doorbell != 0 && !record.info().find_param("doorbell_signal")) {
      just_created_.push_back({Type::signal, doorbell, 0, name + ".doorbell"});
    }
    return;
  }
  const Word size = record.info().params()[described.related].is_input()
                        ? record.args[described.related]
                        : api::load<Word>(record.bytes(log::output_of(described.related)));
  const std::optional<size_t> host = record.info().find_param("host_ptr");
  const std::string name = next_name(noun_of_new_memory(record));
  just_created_.push_back({Type::address, value, size, name});
  if (host && record.args[*host] != value) {
    just_created_.push_back({Type::address, record.args[*host], size, name, value});
  }
}

void Names::discover(const log::Record& record) {
  const std::span<const api::Param> params = record.info().params();
  for (size_t i = 0; i < params.size(); ++i) {
    if (!is_discovered(params[i].type) || params[i].role == Role::creates) continue;
    const bool is_argument = record.entry->kind == log::EntryKind::callback;
    const Word value =
        is_argument ? record.args[i] : api::load<Word>(record.bytes(log::output_of(i)));
    if (value == 0 || handles_.contains({params[i].type, value})) continue;
    add({params[i].type, value, 0, next_name(api::info(params[i].type).name), 0, record.args[0]});
  }
}

void Names::add(const Object& object) {
  if (object.type == Type::address) {
    memory_.emplace(object.value, object);
  } else {
    handles_.insert_or_assign({object.type, object.value}, object);
  }
}

void Names::remove(Type type, Word value) {
  if (type == Type::executable || type == Type::code_object) {
    std::erase_if(handles_, [&](const auto& entry) { return entry.second.parent == value; });
  }
  const auto found = type == Type::address ? memory_.find(value) : memory_.end();
  if (found == memory_.end()) return;
  const Word twin = found->second.twin;
  memory_.erase(found);
  if (twin != 0) remove(type, twin);
}

std::string Names::next_name(std::string_view kind) {
  return fmt::format("{}#{}", kind, ++counts_[kind]);
}

std::string Names::input_name(Type type, Word value) const {
  if (type == Type::address) {
    auto after = memory_.upper_bound(value);
    if (after == memory_.begin()) return {};
    const Object& object = (--after)->second;
    return value - object.value < object.size ? name_within(object.name, value - object.value) : "";
  }
  if (belongs_to_machine(type)) {
    const auto found = machine_objects_.find(value);
    return found == machine_objects_.end() ? "" : found->second;
  }
  const auto found = handles_.find({type, value});
  return found == handles_.end() ? "" : found->second.name;
}

std::string Names::output_name(Type type, Word value) const {
  for (const Object& object : just_created_) {
    if (object.type == type && object.value == value) return object.name;
  }
  return input_name(type, value);
}

}  // namespace hsarr::analysis
