#include "core/analysis/work/names.h"

#include "core/log/events.h"

namespace hsarr::analysis {

using api::Role;
using api::Type;
using api::Word;

std::string_view noun_of_new_memory(const log::Record& record) {
  const std::optional<size_t> created = record.info().find_param(Role::creates);
  if (!created || !record.succeeded() ||
      api::load<Word>(record.bytes(log::output_of(*created))) == 0) {
    return {};
  }
  return model::noun_of_memory_from(record.info());
}

void Names::advance(const log::Record& record) {
  if (just_destroyed_) names_.remove(just_destroyed_->first, just_destroyed_->second);
  just_destroyed_.reset();
  just_created_.clear();
  while (!unborn_.empty() && unborn_.begin()->first <= record.start) {
    names_.add(unborn_.extract(unborn_.begin()).mapped());
  }

  constexpr auto kCode = model::RegionKind::code;
  if (record.as<log::event::RuntimeOpened>()) {
    machine_objects_.clear();
    names_.forget_memory();
  } else if (const auto object = record.as<log::event::ObjectName>()) {
    machine_objects_[object->handle] = object->name;
  } else if (const auto start = record.as<log::event::RegionStart>();
             start && start->kind == kCode) {
    names_.add({Type::address, start->base, names_.next_name(model::kCodeNoun), 0, start->size});
  } else if (const auto end = record.as<log::event::RegionEnd>(); end && end->kind == kCode) {
    names_.remove(Type::address, end->base);
  }
  discover(record);
  if (!record.succeeded()) return;
  const api::FunctionInfo& info = record.info();
  if (const auto at = info.find_param(Role::destroys)) {
    just_destroyed_ = {info.params()[*at].type, record.args[*at]};
  }
  if (!info.find_param(Role::creates) && !info.does(api::Effect::makes_queue)) return;
  const std::string_view doorbells = record.bytes(log::Piece::doorbell);
  just_created_ = names_.name_creations(
      info, record.args.data(), [&](size_t param) { return record.bytes(log::output_of(param)); },
      [&](size_t nth, Word) {
        return api::load<Word>(doorbells.substr(std::min(nth * sizeof(Word), doorbells.size())));
      });
  for (const model::NamedObject& object : just_created_) unborn_.emplace(record.end, object);
}

void Names::discover(const log::Record& record) {
  const std::span<const api::Param> params = record.info().params();
  for (size_t i = 0; i < params.size(); ++i) {
    const Type type = params[i].type;
    if (!model::is_part_of_code(type) || params[i].role == Role::creates) continue;
    const bool is_argument = record.entry->kind == log::EntryKind::callback;
    const Word value =
        is_argument ? record.args[i] : api::load<Word>(record.bytes(log::output_of(i)));
    if (value == 0 || !names_.name_of(type, value).empty()) continue;
    names_.add({type, value, names_.next_name(api::info(type).name), record.subject()});
  }
}

std::string Names::input_name(Type type, Word value) const {
  if (!belongs_to_machine(type)) return names_.name_of(type, value);
  const auto found = machine_objects_.find(value);
  return found == machine_objects_.end() ? "" : found->second;
}

std::string Names::output_name(Type type, Word value) const {
  for (const model::NamedObject& object : just_created_) {
    if (object.type == type && object.handle == value) return object.name;
  }
  return input_name(type, value);
}

}  // namespace hsarr::analysis
