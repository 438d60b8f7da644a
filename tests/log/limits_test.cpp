// Logs past each limit are refused by name, in little memory.
#include "core/log/limits.h"

#include <zstd.h>

#include <filesystem>
#include <fstream>

#include "core/log/message.h"
#include "tests/support/recording.h"

namespace hsarr::log {
namespace {

using test::is_refusal;

class Limits : public testing::Test {
 public:
  ~Limits() noexcept override = default;  // a message builder's may throw

 protected:
  Limits() { header.setSignature("hsarr log"); }

  // The limit on processor time is a guard against a reader that carries on, not a measure.
  test::Outcome dump() const {
    return test::run({"prlimit", "--as=2000000000", "--cpu=5", test::hsarr(), "dump", path});
  }

  test::Outcome dump_with(const std::string& frames) {
    test::write_file(path, frame_of(flatten(header_message)) + frames);
    return dump();
  }

  static std::string frame_of(std::span<const Word> message) {
    std::string frame(ZSTD_compressBound(message.size_bytes()), '\0');
    frame.resize(ZSTD_compress(frame.data(), frame.size(), message.data(), message.size_bytes(),
                               ZSTD_CLEVEL_DEFAULT));
    return frame;
  }

  static std::string times(size_t count, const std::string& bytes) {
    std::string all;
    while (count-- > 0) all += bytes;
    return all;
  }

  // One record, which starts so late that its chunk stays open, and unused words.
  static std::vector<Word> late_chunk(size_t words, const std::string& lineage = "main") {
    capnp::MallocMessageBuilder message(words + 1024);
    auto chunk = message.initRoot<schema::Chunk>().initRecords();
    chunk.setLineage(lineage);
    chunk.initRecords(1)[0].setEntered(true);
    chunk.getRecords()[0].setSincePrevious(1000);
    chunk.initWords(words);
    return flatten(message);
  }

  test::TemporaryFolder folder;
  std::string path = folder / "log";
  capnp::MallocMessageBuilder header_message;
  schema::Header::Builder header = header_message.initRoot<schema::Chunk>().initHeader();
};

TEST_F(Limits, AChunksLength) {
  const std::vector<Word> table{Word{UINT32_MAX} << 32};
  EXPECT_THAT(dump_with(frame_of(table)), is_refusal(1, "limit of 64 MiB"));
  test::write_file(path, std::string(view_of(flatten(header_message))).append(view_of(table)));
  EXPECT_THAT(dump(), is_refusal(1, "limit of 64 MiB"));
}

TEST_F(Limits, WhatALogExpandsTo) {
  std::vector<Word> nothing(kMaxChunkBytes / sizeof(Word) / 4);
  nothing[0] = (nothing.size() - 1) << 32;
  EXPECT_THAT(dump_with(times(10'000, frame_of(nothing))), is_refusal(2, "limit of 1000 times"));
}

TEST_F(Limits, MemoryContentsMayCompressAsWellAsTheyLikeButOnlyOnce) {
  capnp::MallocMessageBuilder message;
  auto blob = message.initRoot<schema::Chunk>().initBlob();
  blob.initBytes(kBlobBytes);
  EXPECT_THAT(dump_with(times(200, frame_of(flatten(message)))), is_refusal(2, "limit of 1000"));
  std::string different;
  for (int i = 0; i < 200; ++i) {
    blob.setHashLow(i);
    different += frame_of(flatten(message));
  }
  EXPECT_EQ(dump_with(different).status, 0);
}

TEST_F(Limits, TheChunksThatAreOpenAtOneTime) {
  header.initEntries(1);
  const std::vector<Word> chunk = late_chunk(2 << 20);
  test::write_file(path, view_of(flatten(header_message)));
  for (int i = 0; i < 200; ++i) {
    // The rest of each is a hole in the file.
    const size_t start = std::filesystem::file_size(path);
    std::ofstream(path, std::ios::app) << view_of(std::span(chunk).first(32));
    std::filesystem::resize_file(path, start + chunk.size() * sizeof(Word));
  }
  EXPECT_THAT(dump(), is_refusal(2, "limit of 512 MiB"));
}

TEST_F(Limits, DamagedChunks) {
  header.initEntries(1);
  const std::string frame = frame_of(late_chunk(0, std::string(kMaxTextBytes + 1, 'x')));
  EXPECT_THAT(dump_with(frame), is_refusal(1, "damaged"));
  EXPECT_THAT(dump_with(times(101, frame)), is_refusal(2, "more than 100"));
}

TEST_F(Limits, TheHeadersListsAndTexts) {
  const auto expect_refusal = [&](const char* cause) {
    EXPECT_THAT(dump_with(""), is_refusal(2, cause));
    header = header_message.initRoot<schema::Chunk>().initHeader();
    header.setSignature("hsarr log");
  };
  header.initEntries(4097);
  expect_refusal("4097 items in a list, and the limit is 4096");
  header.initEntries(1)[0].initName(4097);
  expect_refusal("4097 bytes in a name");
  header.initEntries(1)[0].initParams(api::kMaxParams + 1);
  expect_refusal("header is damaged");
  header.initMachine().initAgents(257);
  expect_refusal("257 agents, and the limit is 256");
  header.initMachine().initAgents(1)[0].initPools(17);
  expect_refusal("17 pools");
  header.initMachine().initAgents(1)[0].initCaches(100'000);
  expect_refusal("100000 items");
  header.initProgram(kMaxHeaderBytes);
  expect_refusal("bytes, and the limit is 16777216");
}

}  // namespace
}  // namespace hsarr::log
