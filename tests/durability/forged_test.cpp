// Logs that are well formed and lie: replay and play stay within the memory that they made.
#include <filesystem>

#include "core/code/transfer.h"
#include "core/log/reader.h"
#include "core/log/thread_writer.h"
#include "tests/support/recording.h"

namespace hsarr::test {
namespace {

using api::Function;
using api::Word;
using log::Event;
using testing::HasSubstr;

struct Forgery {
  bool is(Function function) const { return entry == log::entry_of(function); }
  bool is(Event event) const { return entry == log::entry_of(event); }

  uint16_t entry = 0;
  std::vector<Word> args;
  std::map<log::Piece, std::string> pieces;
  Word result = 0;
  size_t depth = 0;
  std::string lineage = "main";
  bool ends_at_once = false;
};
using Forgeries = std::vector<Forgery>;

class ForgedLog : public RecordingTest {
 protected:
  // Records a program, and writes its log again with the program's records as `change` leaves them.
  void forge(const Words& program, const std::function<void(Forgeries&)>& change) {
    log = folder / "true";
    ASSERT_EQ(record(program).status, 0);
    log::Reader reader(log);
    Forgeries records;
    while (const log::Record* record = reader.next()) {
      if (!record->by_tool()) records.push_back(copy_of(*record, reader.header()));
    }
    change(records);

    log::LogFile file(folder / "forged", reader.header());
    log::ChunkStream stream(log);
    log::Message message;
    for (const auto& [hash, position] : reader.blobs()) {
      file.add_blob(log::read_blob(stream, position, hash, message).value_or(""));
    }
    write(records, file);
    file.mark_exited();
    log = file.path();
  }

  Outcome play() const { return run({hsarr(), "play", log}); }

  template <class What>
  static Forgeries::iterator first(Forgeries& records, What what) {
    const auto found = std::find_if(records.begin(), records.end(),
                                    [&](const Forgery& record) { return record.is(what); });
    if (found == records.end()) throw std::logic_error("the scenario has no such record");
    return found;
  }

 private:
  static Forgery copy_of(const log::Record& record, const log::Header& header) {
    Forgery copy{static_cast<uint16_t>(record.entry - header.entries.data()),
                 {record.args.begin(), record.args.end()},
                 {},
                 record.result,
                 record.depth,
                 std::string(record.lineage)};
    for (auto tag = Word{1}; tag < static_cast<Word>(log::Piece::repeat); ++tag) {
      const auto piece = static_cast<log::Piece>(tag);
      if (const auto bytes = record.find(piece)) copy.pieces[piece] = *bytes;
    }
    return copy;
  }

  // A record ends when a call or callback that is no deeper begins on its thread.
  static void write(const Forgeries& records, log::LogFile& file) {
    using Open = std::pair<log::ThreadWriter::Draft, const Forgery*>;
    std::map<std::string, log::ThreadWriter> writers;
    std::map<std::string, std::vector<Open>> open;
    const auto end_down_to = [&](std::vector<Open>& stack, size_t depth) {
      for (; !stack.empty() && stack.back().second->depth >= depth; stack.pop_back()) {
        log::ThreadWriter::leave(stack.back().first, file.now(), log::RawRecord::kReturned,
                                 stack.back().second->result);
      }
    };
    for (const Forgery& record : records) {
      auto& writer =
          writers.try_emplace(record.lineage, file, writers.size(), record.lineage).first->second;
      const bool is_event = record.entry >= log::entry_of(Event::runtime_opened);
      if (!is_event) end_down_to(open[record.lineage], record.depth);
      size_t words = 0;
      for (const auto& [piece, bytes] : record.pieces) words += log::words_for_piece(bytes.size());
      auto draft = writer.begin(record.entry, record.args, words);
      for (const auto& [piece, bytes] : record.pieces) draft.add(piece, bytes);
      writer.enter(draft, record.depth, 0);
      if (is_event) log::ThreadWriter::leave(draft, draft.start, log::RawRecord::kReturned, 0);
      if (!is_event) open[record.lineage].emplace_back(draft, &record);
      if (record.ends_at_once) end_down_to(open[record.lineage], record.depth);
    }
    for (auto& [lineage, stack] : open) end_down_to(stack, 0);
  }
};

TEST_F(ForgedLog, ATrueCopyReplaysAndPlays) {
  forge(hsa_scenario({"ramp"}), [](Forgeries&) {});
  EXPECT_EQ(replay(hsa_scenario({"ramp"})).out, "7 262\n");
  const Outcome played = play();
  EXPECT_EQ(played.status, 0);
  EXPECT_EQ(played.err, "");
}

// A true log has this when a thread is preempted between the start of its call and the reservation.
TEST_F(ForgedLog, ReservationsThatBeganInTheOtherOrderKeepTheirSlotsInAPlay) {
  forge(hsa_scenario({"overtaken"}), [](Forgeries& records) {
    const auto later_slot = first(records, Function::hsa_queue_add_write_index_relaxed);
    later_slot->args[1] = 1;
    Forgery earlier_slot = *later_slot;
    earlier_slot.lineage = "main.1";
    later_slot->result = 1;
    records.insert(later_slot + 1, earlier_slot);
  });
  const Outcome played = play();
  EXPECT_EQ(played.status, 0);
  EXPECT_EQ(played.err, "");
}

// A true log has this when a thread is preempted between writing its packet and ringing.
TEST_F(ForgedLog, APacketThatRanBeforeItsOwnRingIsPlayedInTime) {
  forge(hsa_scenario({"overtaken"}), [](Forgeries& records) {
    const auto has_packets = [](const Forgery& record) {
      const auto piece = record.pieces.find(log::Piece::packets);
      return piece != record.pieces.end() && !piece->second.empty();
    };
    const auto kernels_ring = std::ranges::find_if(records, has_packets);
    const auto barriers_ring = std::find_if(kernels_ring + 1, records.end(), has_packets);
    Forgery late = *barriers_ring;
    records.erase(barriers_ring);
    late.lineage = "main.1";
    late.pieces[log::Piece::packets][offsetof(model::RungPacket, bytes)] = HSA_PACKET_TYPE_INVALID;

    const auto reservation = first(records, Function::hsa_queue_add_write_index_relaxed);
    reservation->args[1] = 1;
    Forgery barriers = *reservation;
    barriers.lineage = "main.1";
    barriers.ends_at_once = true;
    reservation->result = 1;
    records.insert(reservation, barriers);

    // Before the barrier's signal is used again, and so after the wait for it.
    const auto reuse = first(records, Function::hsa_signal_store_relaxed);
    std::ranges::for_each(records.begin(), reuse, [](Forgery& record) {
      record.ends_at_once |= record.is(Function::hsa_signal_wait_scacquire);
    });
    records.insert(reuse, late);
  });
  const Outcome played = play();
  EXPECT_EQ(played.status, 0);
  EXPECT_EQ(played.err, "");
}

TEST_F(ForgedLog, WhatADeviceWroteIsNotPutOutsideItsAllocationOrCopy) {
  for (const char* scenario : {"ramp", "round-trip"}) {
    for (const Word offset : {Word{1} << 20, -Word{8}}) {
      forge(hsa_scenario({scenario}), [&](Forgeries& records) {
        for (Forgery& record : records) {
          if (record.is(Event::write)) record.args[0] = offset;
        }
      });
      const Outcome replayed = replay(hsa_scenario({scenario}));
      EXPECT_EQ(replayed.status, 0);
      EXPECT_THAT(replayed.err, HasSubstr("outside the live allocation"));
      EXPECT_EQ(play().status, 0);
    }
  }
}

TEST_F(ForgedLog, ACopyThatOverrunsItsDestinationIsLeftOut) {
  forge(hsa_scenario({"round-trip"}), [](Forgeries& records) {
    Forgery copy = *first(records, Function::hsa_memory_copy);
    for (const auto& [to, size] : {std::pair(copy.args[0], Word{1} << 30), {8, Word{1} << 40}}) {
      copy.args = {to, 8, size};
      records.insert(first(records, Function::hsa_memory_copy), copy);
    }
  });
  EXPECT_THAT(play(), is_refusal(0, "2 calls were left out"));
}

TEST_F(ForgedLog, AnOutputOfMoreElementsThanThereIsRoomForIsLeftOut) {
  forge(hsa_scenario({"ramp"}), [](Forgeries& records) {
    const auto created = first(records, Function::hsa_queue_create);
    const auto queue = api::load<Word>(created->pieces[log::output_of(7)]);
    records.insert(first(records, Function::hsa_signal_store_screlease),
                   {log::entry_of(Function::hsa_amd_queue_cu_get_mask), {queue, 1U << 31, 8}});
  });
  EXPECT_THAT(play(), is_refusal(0, "1 calls were left out"));
}

TEST_F(ForgedLog, NothingIsWrittenToARingOrToArgumentsThatAreGone) {
  forge(hsa_scenario({"ramp"}), [](Forgeries& records) {
    const auto queue =
        api::load<Word>(first(records, Function::hsa_queue_create)->pieces[log::output_of(7)]);
    records.insert(first(records, Function::hsa_signal_store_screlease),
                   {log::entry_of(Function::hsa_queue_destroy), {queue}});
  });
  EXPECT_EQ(run({"env", "HSARR_WATCHDOG=0.1", hsarr(), "play", log}).status, 120);

  forge(hsa_scenario({"ramp"}), [](Forgeries& records) {
    const auto packet = api::load<hsa_kernel_dispatch_packet_t>(
        first(records, Event::work)->pieces[log::input_of(3)]);
    // It claims to have failed, so the player does not know that the memory is gone.
    records.insert(first(records, Function::hsa_signal_store_screlease),
                   {log::entry_of(Function::hsa_memory_free),
                    {api::to_word(packet.kernarg_address)},
                    {},
                    HSA_STATUS_ERROR});
  });
  EXPECT_THAT(play().status, testing::AnyOf(0, 120));
}

TEST_F(ForgedLog, OneOfHipsKernelsCannotBePointedAtThePlayersOwnMemory) {
  const std::string program = build_path("fixtures/programs/hip/hip_scenarios");
  if (!std::filesystem::exists(program)) GTEST_SKIP() << "HIP is not installed";
  static constexpr Word kStartOfAProgram = 0x5555'5555'4000;  // unless addresses are randomised
  forge({program, "fills"}, [](Forgeries& records) {
    for (Forgery& record : records) {
      if (!record.is(Event::work)) continue;
      const Word to = api::load<code::Transfer>(record.pieces[log::input_of(5)]).to.address;
      std::string& arguments = record.pieces[log::input_of(7)];
      auto words = log::items_of<Word>(arguments);
      // The kernel takes a buffer, and an offset in it.
      std::replace_if(
          words.begin(), words.end(), [&](Word word) { return to - word < 4096; },
          kStartOfAProgram);
      arguments = log::bytes_of_all(words);
    }
  });
  EXPECT_THAT(play(), is_refusal(120, "outside the memory that was made for the log"));
}

TEST_F(ForgedLog, CallbacksThatNestWithoutEndAreRefused) {
  forge(hsa_scenario({"throw"}), [](Forgeries& records) {
    const auto call = first(records, Function::hsa_iterate_agents);
    const Forgeries pair(call, call + 2);
    Forgeries nest;
    for (int depth = 0; depth < 600; ++depth) {
      nest.push_back(pair[depth % 2]);
      nest.back().depth = depth;
    }
    records.insert(call, nest.begin(), nest.end());
  });
  EXPECT_THAT(play(), is_refusal(125, "nest past the limit of 255"));
}

TEST_F(ForgedLog, CallsBeforeTheRuntimeOpensAreLeftOut) {
  forge(hsa_scenario({"tour"}),
        [](Forgeries& records) { records.erase(first(records, Event::runtime_opened)); });
  EXPECT_THAT(play(), is_refusal(0, "calls were left out"));
}

TEST_F(ForgedLog, AHandleThatIsMadeAgainBeforeItsDestroyBeginsNamesTwoObjects) {
  // The second create is in progress, on another thread, throughout the first signal's destroy.
  forge(hsa_scenario({"throw"}), [](Forgeries& records) {
    constexpr Word kHandle = 0x7000;
    const Forgery create{log::entry_of(Function::hsa_signal_create),
                         {1, 0, 0, 8},
                         {{log::output_of(3), std::string(api::bytes_of(kHandle))}}};
    const Forgery destroy{log::entry_of(Function::hsa_signal_destroy), {kHandle}};
    Forgery create_again = create;
    Forgery load{log::entry_of(Function::hsa_signal_load_relaxed), {kHandle}, {}, 1};
    create_again.lineage = load.lineage = "main.1";
    records.insert(first(records, Function::hsa_iterate_agents),
                   {create, create_again, destroy, load});
  });
  const Outcome played = play();
  EXPECT_EQ(played.status, 0);
  EXPECT_EQ(played.err, "");
}

}  // namespace
}  // namespace hsarr::test
