// Logs that are written call by call, for what no program can be made to do on demand.
#pragma once

#include <unistd.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "core/interpose/live_work.h"
#include "core/log/rewriter.h"
#include "tests/support/recording.h"

namespace hsarr::test {

using api::Function;
using api::Word;
using log::Event;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;
using testing::StartsWith;

template <class T>
std::string raw(const T& value) {
  return std::string(api::bytes_of(value));
}

// A call lasts 100 ns by default, and the next begins 200 ns after it did. Thread n is `main.n`.
class LogBuilder {
 public:
  using Pieces = std::vector<log::ChangedPiece>;
  static constexpr Word kGpu = 0x1000;
  static constexpr Word kQueue = 0x2000;
  static constexpr Word kDoorbell = 0x3000;
  static constexpr Word kKernel = 0x7000'0000;

  explicit LogBuilder(const std::string& path, const log::Header& header = {.exited = true})
      : out_((std::filesystem::remove(path), path), header) {
    event(Event::runtime_opened, {});
    event(Event::machine_object, {kGpu}, {{log::input_of(1), "gpu0"}});
  }
  ~LogBuilder() { out_.finish(); }

  LogBuilder& on(uint32_t thread) {
    thread_ = thread;
    return *this;
  }

  LogBuilder& lasting(Word nanoseconds) {
    duration_ = nanoseconds;
    return *this;
  }

  void call(Function function, std::vector<Word> args, Word result = 0, const Pieces& pieces = {},
            uint8_t flags = log::RawRecord::kReturned) {
    now_ += 200 - now_ % 200;
    add(log::entry_of(function), std::move(args), pieces,
        {.flags = flags, .end = now_ + duration_, .result = result});
  }

  // Within the latest call.
  void event(Event event, std::vector<Word> args, const Pieces& pieces = {}) {
    ++now_;
    add(log::entry_of(event), std::move(args), pieces,
        {.flags = log::RawRecord::kReturned, .end = now_});
  }

  void make_signal(Word handle, Word value = 1) {
    call(Function::hsa_signal_create, {value}, 0, {{log::output_of(3), raw(handle)}});
  }

  void allocate(Word base, Word size) {
    call(Function::hsa_amd_memory_pool_allocate, {0, size}, 0, {{log::output_of(3), raw(base)}});
    event(Event::region, {base, size, Word(model::RegionKind::device), 0, regions_++});
  }

  void release(Word base) {
    call(Function::hsa_amd_memory_pool_free, {base});
    event(Event::region_end, {base, Word(model::RegionKind::device)});
  }

  void make_queue(const std::string& kernel = "kernel") {
    call(Function::hsa_queue_create, {kGpu, 64}, 0,
         {{log::output_of(7), raw(kQueue)}, {log::Piece::doorbell, raw(kDoorbell)}});
    event(Event::region, {kKernel, 4096, Word(model::RegionKind::code)});
    event(Event::kernel, {kKernel}, {{log::input_of(1), kernel}});
  }

  static hsa_kernel_dispatch_packet_t packet(uint32_t grid = 64, Word signal = 0) {
    hsa_kernel_dispatch_packet_t made{};
    made.header = HSA_PACKET_TYPE_KERNEL_DISPATCH;
    made.setup = made.workgroup_size_y = made.workgroup_size_z = 1;
    made.workgroup_size_x = 64;
    made.grid_size_x = grid;
    made.grid_size_y = made.grid_size_z = 1;
    made.kernel_object = kKernel;
    made.completion_signal = {signal};
    return made;
  }

  void ring(const std::vector<hsa_kernel_dispatch_packet_t>& packets, Word argument = 0) {
    std::string rung;
    for (const auto& one : packets) rung += raw(slots_++) + raw(Word{thread_}) + raw(one);
    call(Function::hsa_signal_store_screlease, {kDoorbell, slots_ - 1}, 0,
         {{log::Piece::packets, rung}});
    for (const auto& one : packets) {
      if ((one.header & 0xff) != HSA_PACKET_TYPE_KERNEL_DISPATCH) continue;
      event(Event::work, {++works_, thread_, kQueue},
            {{log::input_of(3), raw(one)}, {log::input_of(4), raw(argument)}});
    }
  }

  // Sees the latest work end.
  void wait(Word signal, Word duration = 50) {
    call(Function::hsa_signal_wait_scacquire, {signal});
    event(Event::work_time, {duration, 1}, {{log::input_of(2), raw(works_)}});
  }

  // What the latest work wrote, at the start of an allocation.
  void wrote(Word base, const std::string& bytes) {
    event(Event::write_set, {base}, {{log::input_of(1), raw(works_)}});
    event(Event::write, {0},
          {{log::input_of(1), log::kInline + raw(log::Run{0, uint32_t(bytes.size())})},
           {log::input_of(2), log::kInline + bytes}});
  }

  log::Rewriter& out() { return out_; }

 private:
  void add(uint16_t entry, std::vector<Word> args, const Pieces& pieces, log::Record record) {
    static const std::vector<log::Entry> entries = log::own_entries();
    const std::string lineage = thread_ == 0 ? "main" : "main." + std::to_string(thread_);
    std::vector<Word> tags;
    for (const log::ChangedPiece& piece : pieces) tags.push_back(static_cast<Word>(piece.piece));
    record.entry = &entries[entry];
    args.resize(record.info().param_count);
    record.thread = thread_;
    record.lineage = lineage;
    record.flags |= log::RawRecord::kEntered;
    record.start = now_;
    record.args = args;
    record.pieces = tags;
    out_.add(record, pieces);
  }

  log::Rewriter out_;
  uint32_t thread_ = 0;
  Word now_ = 0;
  Word duration_ = 100;
  Word slots_ = 0;
  Word works_ = 0;
  Word regions_ = 0;
};

// Parsed JSON. It throws if the text is not valid.
struct Json {
  explicit Json(const std::string& source) { take(nlohmann::ordered_json::parse(source)); }
  Json() = default;

  void take(const nlohmann::ordered_json& value) {
    if (value.is_string()) text = value.get<std::string>();
    if (value.is_number()) number = value.get<double>();
    if (value.is_boolean()) number = value.get<bool>() ? 1 : 0;
    if (value.is_primitive()) return;
    for (const auto& item : value.items()) {
      if (value.is_object()) keys.push_back(item.key());
      items.emplace_back().take(item.value());
    }
  }

  const Json& operator[](const std::string& key) const {
    return items.at(std::find(keys.begin(), keys.end(), key) - keys.begin());
  }

  // The items that have this text under a key.
  std::vector<Json> with(const std::string& key, const std::string& value) const {
    std::vector<Json> found;
    for (const Json& item : items) {
      if (std::count(item.keys.begin(), item.keys.end(), key) != 0 && item[key].text == value) {
        found.push_back(item);
      }
    }
    return found;
  }

  std::string text;
  double number = 0;
  Words keys;
  std::vector<Json> items;
};

class ReaderTest : public RecordingTest {
 protected:
  static Outcome tool(const Words& arguments) { return run(Words{hsarr()} + arguments); }

  static Words hip(const Words& scenarios) {
    return Words{build_path("fixtures/programs/hip/hip_scenarios")} + scenarios;
  }
  static bool has_hip() { return access(hip({})[0].c_str(), X_OK) == 0; }

  // Records into a new log, and gives its path.
  std::string recorded(const Words& program) {
    log = folder / ("run" + std::to_string(++runs_) + ".hsarr");
    const Outcome outcome = record(program);
    EXPECT_TRUE(std::filesystem::exists(log)) << outcome;
    return log;
  }

  std::string other = folder / "other";

 private:
  int runs_ = 0;
};

}  // namespace hsarr::test
