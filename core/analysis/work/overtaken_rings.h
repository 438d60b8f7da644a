// Finds the rings that came after their packets had run.
//
// A program publishes a packet with a plain store, which no log shows, and then rings. Where
// threads share a queue, another's doorbell may let the device run the packet in between, and that
// thread may see its own work end before the first has rung. So whoever follows a log in order must
// take such a ring to be earlier than it was.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "core/log/record.h"
#include "core/model/packet.h"

namespace hsarr::analysis {

class OvertakenRings {
 public:
  // Takes each record in order. For such a ring, gives the earliest time at which its packet can
  // have run: after its thread was last seen, and after the other doorbell.
  std::optional<uint64_t> note(const log::Record& record) {
    Thread& thread = threads_[record.thread];
    uint64_t last_seen = std::exchange(thread.latest_start, record.start);
    if (record.entry->kind == log::EntryKind::event) return std::nullopt;
    last_seen = std::max(last_seen, std::exchange(thread.ends[record.depth], record.end));
    if (record.info().does(api::Effect::reserves_slots))
      unrung_.try_emplace(record.thread, Reservation{record.result});
    const auto packets = record.packets();
    if (packets.empty()) return std::nullopt;

    auto own = unrung_.extract(record.thread);
    for (auto& [other, reservation] : unrung_) {
      if (reservation.index < packets.back().index)
        reservation.passed.try_emplace(record.subject(), record.start);
    }
    const bool has_run = std::ranges::any_of(packets, [](const model::RungPacket& packet) {
      return packet.bytes.front() == HSA_PACKET_TYPE_INVALID;
    });
    if (!has_run || !own || !own.mapped().passed.contains(record.subject())) return std::nullopt;
    return std::min(std::max(last_seen, own.mapped().passed[record.subject()]), record.start);
  }

  // Whether a ring that is still to come could be moved to before this time.
  bool may_reach(uint64_t time) const {
    return std::ranges::any_of(unrung_, [&](const auto& entry) {
      return !entry.second.passed.empty() && threads_.at(entry.first).latest_start <= time;
    });
  }

 private:
  struct Thread {
    uint64_t latest_start = 0;
    std::map<uint8_t, uint64_t> ends;  // of the latest call at each depth
  };
  struct Reservation {
    uint64_t index = 0;
    std::map<api::Word, uint64_t> passed{};  // when each doorbell was first rung for a later index
  };

  std::map<uint32_t, Thread> threads_;
  std::map<uint32_t, Reservation> unrung_;  // by thread
};

}  // namespace hsarr::analysis
