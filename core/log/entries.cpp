#include "core/log/entries.h"

#include <initializer_list>

namespace hsarr::log {
namespace {

template <class Struct>
constexpr api::FunctionInfo described() {
  api::FunctionInfo info{Struct::kLayout.name};
  event::for_each_field<Struct>([&](size_t /*position*/, const auto& field) {
    const api::Extent extent = !std::decay_t<decltype(field)>::kIsPiece ? api::Extent::value
                               : field.type == api::Type::character     ? api::Extent::text
                                                                        : api::Extent::counted;
    info.param_storage.at(info.param_count++) = {field.name, api::Role::in, field.type, extent};
  });
  return info;
}

constexpr auto kEvents = std::apply(
    []<class... Structs>(const Structs&... /*all*/) {
      static_assert(sizeof...(Structs) == static_cast<size_t>(Event::count));
      std::array<api::FunctionInfo, sizeof...(Structs)> events{};
      ((events.at(static_cast<size_t>(Structs::kLayout.event)) = described<Structs>()), ...);
      return events;
    },
    event::All{});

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
        {EntryKind::event, info, api::Function::count, static_cast<Event>(&info - kEvents.data())});
  }
  return entries;
}

}  // namespace hsarr::log
