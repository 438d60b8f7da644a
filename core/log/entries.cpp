#include "core/log/entries.h"

#include <initializer_list>

namespace hsarr::log {
namespace {

using api::Extent;
using api::Param;
using api::Role;
using api::Type;

constexpr Param value(std::string_view name, Type type) { return {name, Role::in, type}; }
constexpr Param text(std::string_view name) {
  return {name, Role::in, Type::character, Extent::text};
}

constexpr Param list(std::string_view name, Type type) {
  return {name, Role::in, type, Extent::counted};
}

constexpr api::FunctionInfo event(std::string_view name, std::initializer_list<Param> params) {
  api::FunctionInfo info{name};
  for (const Param& param : params) info.param_storage.at(info.param_count++) = param;
  return info;
}

// In the order of Event.
constexpr api::FunctionInfo kEvents[] = {
    event("runtime_opened", {}),
    event("runtime_closed", {}),
    event("late_call", {text("function")}),
    event("gap", {text("reason")}),
    event("machine_object", {value("handle", Type::opaque), text("name")}),
    event("region", {value("base", Type::opaque), value("size", Type::u64), value("kind", Type::u8),
                     value("tag", Type::flags64), value("ordinal", Type::u64)}),
    event("region_end", {value("base", Type::opaque), value("kind", Type::u8)}),
    event("kernel", {value("kernel_object", Type::opaque), text("name")}),
    event("work", {value("number", Type::u64), value("author", Type::u32),
                   value("queue", Type::queue), list("packet", Type::packet),
                   list("arguments", Type::byte), list("transfer", Type::flags64),
                   list("input_digests", Type::flags64), list("transfer_arguments", Type::byte)}),
    event("work_time", {value("nanoseconds", Type::u64), value("is_measured", Type::boolean),
                        list("works", Type::u64)}),
    event("write_set", {value("region", Type::address), list("works", Type::u64)}),
    event("write",
          {value("offset", Type::u64), list("runs", Type::byte), list("bytes", Type::byte)}),
    event("turn", {value("seat", Type::u32), value("why", Type::u8), value("result", Type::i64),
                   text("name")}),
    event("pause", {value("why", Type::u8)}),
    event("clock", {value("clock", Type::i32), value("nanoseconds", Type::i64)}),
};
static_assert(std::size(kEvents) == static_cast<size_t>(Event::count));

}  // namespace

const api::FunctionInfo& info(Event event) { return kEvents[static_cast<size_t>(event)]; }

std::vector<Entry> own_entries() {
  std::vector<Entry> entries;
  for (size_t i = 0; i < api::kFunctionCount; ++i) {
    const auto function = static_cast<api::Function>(i);
    const bool is_callback = api::info(function).table == api::Table::callback;
    entries.push_back(
        {is_callback ? EntryKind::callback : EntryKind::call, api::info(function), function});
  }
  for (const api::FunctionInfo& info : kEvents) {
    entries.push_back(
        {EntryKind::event, info, api::Function::count, static_cast<Event>(&info - kEvents)});
  }
  return entries;
}

}  // namespace hsarr::log
