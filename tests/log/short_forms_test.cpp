// What is written in a short form is read in the long one.
#include "core/log/short_forms.h"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <numeric>

#include "core/log/finish.h"
#include "core/log/limits.h"
#include "core/log/message.h"
#include "core/log/reader.h"
#include "tests/support/process.h"

namespace hsarr::log {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class ShortForms : public testing::Test {
 protected:
  using Work = std::tuple<uint64_t, uint32_t, Word, std::string, std::string, std::string>;

  static Work copy_of(const event::Submission& work) {
    return {work.number,
            work.author,
            work.queue,
            std::string(work.packet),
            std::string(work.arguments),
            std::string(work.input_digests)};
  }

  static void ring(ThreadWriter& writer, const model::RungPacket& packet) {
    const std::array<Word, 2> args{};
    auto draft = writer.begin(entry_of(api::Function::hsa_signal_store_screlease), args,
                              words_for_piece(sizeof packet));
    draft.add(Piece::packets, api::bytes_of(packet));
    writer.enter(draft, 0, 0);
    ThreadWriter::leave(draft, draft.start, RawRecord::kReturned, 0);
  }

  static size_t count_stored(const std::string& path, Event event) {
    ChunkStream chunks(path);
    size_t count = 0;
    for (Message message; chunks.next(message) == ChunkStream::Result::message;) {
      ChunkReader chunk(message.words);
      if (!chunk.root().isRecords()) continue;
      const RecordLists lists(chunk.root().getRecords());
      for (size_t i = 0; i < lists.count; ++i) count += lists[i].entry == entry_of(event) ? 1 : 0;
    }
    return count;
  }

  // The numbers of all timed work.
  std::vector<uint64_t> read_times(const std::string& path) {
    Reader reader(path);
    std::vector<uint64_t> numbers;
    while (const Record* record = reader.next()) {
      const event::WorkTime time = record->as<event::WorkTime>().value();
      EXPECT_EQ(time.nanoseconds, kNanoseconds);
      EXPECT_FALSE(time.is_measured);
      std::ranges::copy(items_of<uint64_t>(time.works), std::back_inserter(numbers));
    }
    problems = reader.problems();
    return numbers;
  }

  static constexpr uint64_t kNanoseconds = 70;
  test::TemporaryFolder folder;
  LogFile file{folder / "log", {}};
  ThreadWriter writer{file, 0, "main"};
  std::vector<std::string> problems;
};

// The arguments' lengths vary so that chunks end at every point between a ring and its work.
TEST_F(ShortForms, WorkComesBackWholeWhateverStandsBeforeIt) {
  std::vector<Work> written;
  size_t as_rung = 0;
  for (uint64_t number = 1; number <= 20'000; ++number) {
    model::RungPacket packet{number, number % 3, {}};
    std::ranges::fill(packet.bytes, static_cast<char>(number));
    ring(writer, packet);
    if (number % 7 == 0) packet.bytes.back() ^= 1;
    const uint32_t author = packet.author + (number % 11 == 0 ? 1 : 0);
    if (number % 13 == 0) writer.add_event(event::RuntimeClosed{});
    as_rung += number % 7 != 0 && number % 11 != 0 ? 1 : 0;
    const std::string arguments(number % 997, 'a');
    const event::Submission work{.number = number,
                                 .author = author,
                                 .queue = number * 64,
                                 .packet = api::bytes_of(packet.bytes),
                                 .arguments = arguments,
                                 .input_digests = number % 2 == 0 ? api::bytes_of(number) : ""};
    add_work(writer, work);
    written.push_back(copy_of(work));
  }
  finish(file.path(), folder / "finished");

  for (const std::string& path : {file.path(), folder / "finished"}) {
    Reader reader(path);
    std::vector<Work> found;
    while (const Record* record = reader.next()) {
      if (const auto work = record->as<event::Submission>()) found.push_back(copy_of(*work));
    }
    EXPECT_TRUE(found == written);
    EXPECT_THAT(reader.problems(), IsEmpty());
    EXPECT_THAT(count_stored(path, Event::rung_work),
                testing::AllOf(testing::Gt(as_rung * 9 / 10), testing::Lt(as_rung)));
  }
}

TEST_F(ShortForms, AnyNumbersOfTimedWorkComeBack) {
  EXPECT_TRUE(rc::check([&](const std::vector<std::pair<uint64_t, uint8_t>>& runs) {
    LogFile own(folder / "times", {});
    ThreadWriter times(own, 0, "main");
    std::vector<uint64_t> numbers;
    for (const auto& [first, length] : runs) {
      for (uint64_t i = 0; i < length; ++i) numbers.push_back(first + i);
    }
    add_work_times(times, own.now(), kNanoseconds, numbers);
    RC_ASSERT(read_times(own.path()) == numbers);
    RC_ASSERT(problems.empty());
  }));
}

TEST_F(ShortForms, ARunPastTheLimitIsWrittenInParts) {
  std::vector<uint64_t> numbers(kMaxWorksOfATime + 10);
  std::iota(numbers.begin(), numbers.end(), 5);
  add_work_times(writer, file.now(), kNanoseconds, numbers);
  EXPECT_TRUE(read_times(file.path()) == numbers);
  EXPECT_EQ(count_stored(file.path(), Event::work_run), 2U);
}

TEST_F(ShortForms, ARunPastTheLimitIsDamage) {
  writer.add_event(event::WorkRun{kNanoseconds, 1, kMaxWorksOfATime + 1});
  Reader reader(file.path());
  while (const Record* record = reader.next()) EXPECT_FALSE(record->as<event::WorkTime>());
  EXPECT_THAT(reader.problems(), ElementsAre(HasSubstr("damaged")));
}

TEST_F(ShortForms, WorkWithNoPacketBeforeItIsDamage) {
  writer.add_event(event::RungWork{1, 64});
  Reader reader(file.path());
  while (const Record* record = reader.next()) EXPECT_FALSE(record->as<event::Submission>());
  EXPECT_THAT(reader.problems(), ElementsAre(HasSubstr("damaged")));
}

TEST_F(ShortForms, RunsCountTowardsWhatALogExpandsTo) {
  for (int i = 0; i < 1000; ++i)
    writer.add_event(event::WorkRun{kNanoseconds, 1, kMaxWorksOfATime});
  finish(file.path(), folder / "finished");
  const auto read_all = [&] {
    for (Reader reader(folder / "finished"); reader.next();) {
    }
  };
  EXPECT_THAT(read_all, testing::ThrowsMessage<Error>(HasSubstr("limit of 1000 times")));
}

}  // namespace
}  // namespace hsarr::log
