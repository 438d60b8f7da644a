#include "core/log/short_forms.h"

#include <algorithm>
#include <numeric>

#include "core/log/limits.h"

namespace hsarr::log {
namespace {

template <class Struct>
bool become(const Struct& event, Record& record, std::span<const Entry> entries,
            std::vector<Word>& room) {
  constexpr Event kEvent = Struct::kLayout.event;
  const size_t usual = entry_of(kEvent);
  const auto entry = usual < entries.size() && entries[usual].event == kEvent
                         ? entries.begin() + usual
                         : std::ranges::find(entries, kEvent, &Entry::event);
  if (entry == entries.end()) return false;
  const auto args = event::arguments_of(event);
  room.assign(args.begin(), args.end());
  event::for_each_piece(event, [&](size_t position, std::string_view bytes) {
    append_piece(room, input_of(position), bytes);
  });
  record.entry = &*entry;
  record.args = std::span(room).first(args.size());
  record.pieces = std::span(room).subspan(args.size());
  return true;
}

}  // namespace

void add_work_times(ThreadWriter& writer, uint64_t time, uint64_t nanoseconds,
                    std::span<const uint64_t> numbers) {
  constexpr size_t kShortestRun = 4;
  const auto is_break = [](uint64_t number, uint64_t next) { return next != number + 1; };
  while (!numbers.empty()) {
    const auto some = numbers.first(std::min(numbers.size(), kMaxWorksOfATime));
    numbers = numbers.subspan(some.size());
    if (some.size() >= kShortestRun && std::ranges::adjacent_find(some, is_break) == some.end()) {
      writer.add_event_at(time, event::WorkRun{nanoseconds, some.front(), some.size()});
    } else {
      writer.add_event_at(time, event::WorkTime{nanoseconds, false, view_of(some)});
    }
  }
}

bool lengthen(Record& record, std::span<const Word> before, std::span<const Entry> entries,
              std::vector<Word>& room) {
  if (const auto run = record.as<event::WorkRun>()) {
    if (run->count > kMaxWorksOfATime) return false;
    std::vector<uint64_t> numbers(run->count);
    std::iota(numbers.begin(), numbers.end(), run->first);
    return become(event::WorkTime{run->nanoseconds, false, view_of(numbers)}, record, entries,
                  room);
  }
  const auto rung = record.as<event::RungWork>();
  if (!rung || before.size() < kWordsOfARungWork) return false;
  before = before.last(kWordsOfARungWork);
  return become(event::Submission{.number = rung->number,
                                  .author = static_cast<uint32_t>(before[0]),
                                  .queue = rung->queue,
                                  .packet = view_of(before.subspan(1)),
                                  .arguments = rung->arguments,
                                  .input_digests = rung->input_digests},
                record, entries, room);
}

}  // namespace hsarr::log
