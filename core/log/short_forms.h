// Two events come with every dispatch, and mostly say what is known already: `work` repeats the
// packet of the ring before it, and `work_time` lists numbers that follow one another. A log has
// short forms of those, which save a quarter of a launch's bytes. Only this file knows of them:
// they are chosen as a thread writes, and Reader hands out the long ones.
#pragma once

#include "core/log/thread_writer.h"

namespace hsarr::log {

// The end of a model::RungPacket: its author and its bytes.
constexpr size_t kWordsOfARungWork = 9;

inline void add_work(ThreadWriter& writer, const event::Submission& work) {
  const event::RungWork rung{work.number, work.queue, work.arguments, work.input_digests};
  const std::span<const Word> before = writer.latest_words(kWordsOfARungWork);
  constexpr size_t kPacketBytes = sizeof(model::Packet);
  const bool is_rung = !before.empty() && work.packet.size() == kPacketBytes &&
                       work.transfer.empty() && work.transfer_arguments.empty() &&
                       before[0] == work.author &&
                       std::memcmp(&before[1], work.packet.data(), kPacketBytes) == 0;
  is_rung&& writer.has_room_for(rung) ? writer.add_event(rung) : writer.add_event(work);
}

// For work whose time was not measured.
void add_work_times(ThreadWriter& writer, uint64_t time, uint64_t nanoseconds,
                    std::span<const uint64_t> numbers);

inline bool is_short_form(const Record& record) {
  return record.entry->event == Event::rung_work || record.entry->event == Event::work_run;
}

// Makes a short form long, with its words in `room`. `before` is all that its chunk's words have
// before its own. False if it is damaged.
bool lengthen(Record& record, std::span<const Word> before, std::span<const Entry> entries,
              std::vector<Word>& room);

}  // namespace hsarr::log
