#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <filesystem>
#include <fstream>

#include "core/analysis/work/call_text.h"
#include "core/log/early_frames.h"
#include "core/log/finish.h"
#include "core/log/message.h"
#include "core/log/reader.h"
#include "core/log/thread_writer.h"
#include "tests/support/process.h"

namespace hsarr::log {
namespace {

using api::Function;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct Written {
  uint32_t thread;
  Word argument;
  std::string output;

  bool operator==(const Written&) const = default;
};

class Log : public testing::Test {
 protected:
  static ThreadWriter::Draft enter(ThreadWriter& writer, Function function, Word first,
                                   size_t room) {
    const std::array<Word, api::kMaxParams> args{first};
    ThreadWriter::Draft draft = writer.begin(
        entry_of(function), {args.data(), api::info(function).param_count}, words_for_piece(room));
    writer.enter(draft, 0, 0);
    return draft;
  }

  // The clock is left to move on, so that the order of records is the order of these calls.
  static void leave(ThreadWriter& writer, const ThreadWriter::Draft& draft) {
    const uint64_t end = writer.file().now();
    ThreadWriter::leave(draft, end, RawRecord::kReturned, HSA_STATUS_SUCCESS);
    while (writer.file().now() == end) {
    }
  }

  // Returns the path of a new raw log.
  std::string write(const std::vector<Written>& calls) {
    LogFile file(folder / "log", {});
    std::map<uint32_t, ThreadWriter> writers;
    for (const Written& call : calls) {
      ThreadWriter& writer =
          writers.try_emplace(call.thread, file, call.thread, "main").first->second;
      auto draft = enter(writer, Function::hsa_system_get_info, call.argument, call.output.size());
      draft.add(output_of(1), call.output);
      leave(writer, draft);
    }
    return file.path();
  }

  static std::string finished(const std::string& raw) {
    finish(raw, raw + "-finished");
    return raw + "-finished";
  }

  // Reading a whole catalog's entries would be most of the work of trying every byte.
  static std::string with_a_short_header(const std::string& raw) {
    ChunkStream stream(raw);
    Message first;
    stream.next(first);
    const std::string chunks = test::read_file(raw).substr(first.words.size() * sizeof(Word));
    capnp::MallocMessageBuilder message;
    auto header = message.initRoot<schema::Chunk>().initHeader();
    header.setSignature("hsarr log");
    const uint16_t used = entry_of(Function::hsa_system_get_info);
    header.initEntries(used + 1)[used].initParams(2);
    header.setLength(flatten(message).size() * sizeof(Word) + chunks.size());
    test::write_file(raw, std::string(view_of(flatten(message))) + chunks);
    return raw;
  }

  std::vector<Written> read(const std::string& path) {
    Reader reader(path);
    std::vector<Written> calls;
    while (const Record* record = reader.next()) {
      calls.push_back({record->thread, record->args[0], std::string(record->bytes(output_of(1)))});
    }
    problems = reader.problems();
    return calls;
  }

  static std::vector<Written> counting(size_t count) {
    std::vector<Written> calls;
    for (size_t i = 0; i < count; ++i) calls.push_back({0, i, std::to_string(i)});
    return calls;
  }

  test::TemporaryFolder folder;
  std::vector<std::string> problems;
};

TEST_F(Log, RawRecordIsTheSchemasRecord) {
  capnp::MallocMessageBuilder message;
  auto chunk = message.initRoot<schema::Records>();
  auto records = chunk.initRecords(4);
  records[0].setEntered(true);
  records[1].setReturned(true);
  records[2].setThrew(true);
  records[2].setFolded(true);
  records[3].setByTool(true);
  records[3].setDepth(1);
  records[3].setEntry(2);
  records[3].setWordCount(3);
  records[3].setSincePrevious(4);
  records[3].setDuration(5);
  records[3].setResult(6);
  const RecordLists lists(chunk.asReader());
  EXPECT_EQ(lists.stride, sizeof(RawRecord));
  EXPECT_EQ(lists[0].flags, RawRecord::kEntered);
  EXPECT_EQ(lists[1].flags, RawRecord::kReturned);
  EXPECT_EQ(lists[2].flags, RawRecord::kThrew | RawRecord::kFolded);
  EXPECT_EQ(api::bytes_of(lists[3]),
            api::bytes_of(RawRecord{RawRecord::kByTool, 1, 2, 3, 4, 5, 6}));
}

TEST_F(Log, AnyCallsComeBackInOrderRawAndFinished) {
  EXPECT_TRUE(rc::check([&](const std::vector<std::tuple<uint8_t, Word, std::string>>& shapes) {
    std::vector<Written> calls;
    calls.reserve(shapes.size());
    for (const auto& [thread, argument, output] : shapes) {
      // Now and then an output is larger than any chunk.
      calls.push_back(
          {thread % 5U, argument, argument % 97 == 1 ? std::string(300'000, 'x') : output});
    }
    const std::string raw = write(calls);
    RC_ASSERT(read(raw) == calls);
    RC_ASSERT(read(finished(raw)) == calls);
    RC_ASSERT(problems.empty());
  }));
}

TEST_F(Log, RunsOfPollsAreFoldedAndNoneIsLost) {
  using Poll = std::pair<Word, Word>;  // signal and value
  EXPECT_TRUE(rc::check([&](const std::vector<std::tuple<bool, bool, uint8_t>>& runs) {
    LogFile file(folder / "log", {});
    ThreadWriter writer(file, 0, "main");
    std::vector<Poll> made;
    for (const auto& [signal, value, length] : runs)
      made.insert(made.end(), length, {signal, value});
    for (const auto& [signal, value] : made) {
      auto draft = writer.begin_poll(entry_of(Function::hsa_signal_load_relaxed), {&signal, 1});
      writer.enter(draft, 0, 0);
      writer.leave_poll(draft, file.now(), value);
    }
    const uint64_t end = file.now();

    Reader reader(finished(file.path()));
    std::vector<Poll> found;
    size_t records = 0;
    for (uint64_t latest = 0; const Record* record = reader.next(); latest = record->end) {
      RC_ASSERT(record->number == found.size() + 1);
      RC_ASSERT(latest <= record->start && record->end <= end);
      found.insert(found.end(), record->repeat, {record->args[0], record->result});
      ++records;
    }
    RC_ASSERT(found == made);
    // A run that crosses into a new chunk starts again.
    RC_ASSERT(records <= runs.size() * 2 * 17);
  }));
}

TEST_F(Log, ACallStaysOpenWhileManyChunksPass) {
  LogFile file(folder / "log", {});
  ThreadWriter writer(file, 0, "main");
  const auto returning = enter(writer, Function::hsa_iterate_agents, 1, 0);
  enter(writer, Function::hsa_iterate_agents, 2, 0);
  for (int i = 0; i < 20'000; ++i) leave(writer, enter(writer, Function::hsa_init, 0, 0));
  leave(writer, returning);

  Reader reader(file.path());
  EXPECT_TRUE(reader.next()->returned());
  const Record* unfinished = reader.next();
  EXPECT_FALSE(unfinished->returned());
  EXPECT_EQ(unfinished->args[0], 2U);
}

size_t early_chunks_of(const std::string& raw, const EarlyFrames& early) {
  ChunkStream chunks(raw);
  size_t count = 0;
  for (Message chunk; chunks.next(chunk) == ChunkStream::Result::message;)
    count += early.find(chunk.position.offset) ? 1 : 0;
  return count;
}

TEST_F(Log, CompressingWhileItIsWrittenGivesTheSameFinishedLog) {
  const std::string raw = folder / "log";
  EarlyFrames early(raw, [] { return false; });
  EXPECT_FALSE(early.advance());
  LogFile file(raw, {});
  ThreadWriter busy(file, 0, "main");
  ThreadWriter quiet(file, 1, "main.1");
  const auto call_often = [&] {
    for (Word i = 0; i < 20'000; ++i) {
      leave(busy, enter(busy, Function::hsa_system_get_info, i, 0));
      while (i % 500 == 0 && early.advance()) {
      }
    }
  };
  call_often();
  auto long_call = enter(busy, Function::hsa_system_get_info, 1, 4);
  leave(quiet, enter(quiet, Function::hsa_system_get_info, 2, 0));
  file.add_blob("between the chunks");
  for (int i = 0; i < 4; ++i) call_often();
  long_call.add(output_of(1), "late");
  leave(busy, long_call);
  leave(quiet, enter(quiet, Function::hsa_system_get_info, 3, 0));

  finish(raw, raw + "-early", &early);
  EXPECT_TRUE(test::read_file(raw + "-early") == test::read_file(finished(raw)));
  EXPECT_GE(early_chunks_of(raw, early), 2U);
}

TEST_F(Log, AThreadThatKeepsWaitingIsCompressedEarlyOnlyOnAFreeCore) {
  const std::string raw = folder / "log";
  LogFile file(raw, {});
  ThreadWriter writer(file, 0, "main");
  for (Word i = 0; i < 100'000; ++i)
    leave(writer, enter(writer, Function::hsa_signal_wait_scacquire, i, 0));
  const auto count_early_chunks = [&](bool (*is_a_core_free)()) {
    std::filesystem::remove(raw + ".frames");
    EarlyFrames early(raw, is_a_core_free);
    while (early.advance()) {
    }
    return early_chunks_of(raw, early);
  };
  EXPECT_GE(count_early_chunks([] { return true; }), 1U);
  EXPECT_EQ(count_early_chunks([] { return false; }), 0U);
}

TEST_F(Log, ALogCutAtAnyByteYieldsItsWholeRecordsAndSaysSo) {
  const std::vector<Written> calls = counting(40);
  const std::string raw = with_a_short_header(write(calls));
  for (const std::string& path : {finished(raw), raw}) {
    size_t most = calls.size();
    size_t times_all_were_found = 0;
    for (size_t size = std::filesystem::file_size(path); size-- > 0;) {
      std::filesystem::resize_file(path, size);
      try {
        const std::vector<Written> found = read(path);
        ASSERT_LE(found.size(), most) << size;
        ASSERT_TRUE(std::equal(found.begin(), found.end(), calls.begin())) << size;
        ASSERT_THAT(problems, ElementsAre(HasSubstr("truncated"))) << size;
        most = found.size();
        times_all_were_found += most == calls.size();
      } catch (const Error& refusal) {
        ASSERT_EQ(most, 0U) << size;
        ASSERT_THAT(refusal.what(), HasSubstr(size == 0 ? "empty" : "cut short")) << size;
      }
    }
    EXPECT_GT(times_all_were_found, 0U);
  }
}

TEST_F(Log, AChunkThatWasBeingAppendedIsNoLossAndAnotherZstdIsNoDamage) {
  const std::vector<Written> calls = counting(1000);
  const std::string raw = write(calls);
  for (const std::string& path : {raw, finished(raw)}) {
    const std::string plain = test::run({"zstd", "-dcf", path}).out;
    test::write_file(folder / "again", test::run({"zstd"}, plain).out);
    EXPECT_EQ(read(folder / "again"), calls);
    EXPECT_THAT(problems, IsEmpty());
  }
  std::ofstream(raw, std::ios::app) << api::bytes_of(Word{1000} << 32);
  EXPECT_EQ(read(raw), calls);
  EXPECT_THAT(problems, IsEmpty());
}

TEST_F(Log, DamageToAnyByteIsNamedOrHarmlessAndNeverCostsEveryChunk) {
  const std::vector<Written> calls = counting(60);  // more than any first chunk holds
  const std::string path = finished(with_a_short_header(write(calls)));
  const std::string whole = test::read_file(path);
  std::fstream file(path);
  for (size_t at = 0; at < whole.size(); ++at) {
    for (const int bits : {0x01, 0x10, 0xff}) {
      file.seekp(std::streamoff(at)).put(static_cast<char>(whole[at] ^ bits)).flush();
      const std::vector<Written> found = read(path);
      for (const Written& call : found) ASSERT_EQ(call, calls.at(call.argument)) << at;
      ASSERT_FALSE(found.empty()) << at;
      if (found != calls) {
        ASSERT_THAT(problems, testing::Contains(HasSubstr("damaged in the chunk"))) << at;
      }
    }
    file.seekp(std::streamoff(at)).put(whole[at]);
  }
}

TEST_F(Log, DamageCostsOnlyItsChunk) {
  const std::vector<Written> calls = counting(20'000);
  const std::string path = finished(write(calls));
  std::string bytes = test::read_file(path);
  bytes[bytes.size() / 2] ^= 0x10;
  test::write_file(path, bytes);
  const std::vector<Written> found = read(path);
  EXPECT_THAT(problems, ElementsAre(HasSubstr("damaged in the chunk at byte")));
  EXPECT_LT(found.size(), calls.size());
  EXPECT_EQ(found.back(), calls.back());
  for (const Written& call : found) ASSERT_EQ(call, calls.at(call.argument));
}

TEST_F(Log, EqualBlobsAreStoredOnceAndFoundAgain) {
  LogFile file(folder / "log", {});
  const Hash hash = file.add_blob("some bytes");
  const size_t size = test::read_file(file.path()).size();
  EXPECT_EQ(file.add_blob("some bytes"), hash);
  EXPECT_EQ(test::read_file(file.path()).size(), size);

  const std::string path = finished(file.path());
  Reader reader(path);
  EXPECT_EQ(reader.next(), nullptr);
  ChunkStream stream(path);
  Message message;
  EXPECT_EQ(read_blob(stream, reader.blobs().at(hash), hash, message), "some bytes");
  EXPECT_THAT(reader.problems(), IsEmpty());
}

TEST_F(Log, AHandleThatIsReusedWhileItsCreateIsInProgressNamesANewObject) {
  constexpr Word kHandle = 0x1000;
  LogFile file(folder / "log", {});
  ThreadWriter first(file, 0, "main");
  ThreadWriter second(file, 1, "main.1");
  auto create = enter(first, Function::hsa_signal_create, 1, sizeof kHandle);
  create.add(output_of(3), api::bytes_of(kHandle));
  leave(first, create);
  auto overlapping = enter(second, Function::hsa_signal_create, 2, sizeof kHandle);
  leave(first, enter(first, Function::hsa_signal_destroy, kHandle, 0));
  overlapping.add(output_of(3), api::bytes_of(kHandle));
  leave(second, overlapping);
  leave(first, enter(first, Function::hsa_signal_load_relaxed, kHandle, 0));

  Reader reader(file.path());
  analysis::Names names;
  std::vector<std::string> lines;
  while (const Record* record = reader.next()) {
    names.advance(*record);
    lines.push_back(analysis::describe_call(*record, names));
  }
  EXPECT_THAT(lines, ElementsAre(HasSubstr("signal=signal#1"), HasSubstr("signal=signal#2"),
                                 HasSubstr("hsa_signal_destroy(signal=signal#1)"),
                                 HasSubstr("hsa_signal_load_relaxed(signal=signal#2)")));
}

}  // namespace
}  // namespace hsarr::log
