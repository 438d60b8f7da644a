// The recorder's own events, each as a struct. `kLayout` gives the name and the parameters under
// which a log stores it, so an event is written and read by the names of its fields.
//
// A layout never changes once it is released. Views last as long as the record that they are from.
#pragma once

#include <hsarr/api/catalog.h>

#include <array>
#include <tuple>

#include "core/model/region.h"

namespace hsarr::log {

using api::Word;

// In the order of event::All.
enum class Event : uint16_t {
  runtime_opened,
  runtime_closed,
  late_call,
  gap,
  // The rest are the replayer's business, and `hsarr dump` leaves them out.
  machine_object,
  region,
  region_end,
  kernel,
  work,
  work_time,
  write_set,
  write,
  turn,
  pause,
  clock,
  thread_origin,
  plain_ring,
  late_source,
  claim,
  changes,
  flipped,
  digest,
  final_digest,
  cpu_copy,
  sampler,
  samples,
  // Reader hands these out in their long forms (short_forms.h).
  rung_work,
  work_run,
  count,
};

namespace event {

using api::Type;
using Bytes = std::string_view;

// A field of type Bytes is stored as a piece, and any other as an argument.
template <class Struct, class Member>
struct Field {
  static constexpr bool kIsPiece = std::is_same_v<Member, Bytes>;
  std::string_view name;
  Member Struct::*member;
  Type type;
};
template <class Struct, class Member>
constexpr Field<Struct, Member> field(std::string_view name, Member Struct::*member, Type type) {
  return {name, member, type};
}

template <class... Fields>
struct Layout {
  Event event;
  std::string_view name;
  std::tuple<Fields...> fields;
};
template <class... Fields>
constexpr Layout<Fields...> layout(Event event, std::string_view name, Fields... fields) {
  return {event, name, {fields...}};
}

// Calls `visit(position, field)` for each field of an event.
template <class Struct, class Visit>
constexpr void for_each_field(const Visit& visit) {
  std::apply(
      [&](const auto&... fields) {
        [[maybe_unused]] size_t position = 0;
        (visit(position++, fields), ...);
      },
      Struct::kLayout.fields);
}

// One for each field, with 0 for a piece.
template <class Struct>
auto arguments_of(const Struct& event) {
  std::array<Word, std::tuple_size_v<decltype(Struct::kLayout.fields)>> args{};
  for_each_field<Struct>([&](size_t position, const auto& field) {
    if constexpr (!std::decay_t<decltype(field)>::kIsPiece)
      args[position] = static_cast<Word>(event.*field.member);
  });
  return args;
}

// Calls `visit(position, bytes)` for each piece that is not empty. The others are not stored.
template <class Struct, class Visit>
void for_each_piece(const Struct& event, const Visit& visit) {
  for_each_field<Struct>([&](size_t position, const auto& field) {
    if constexpr (std::decay_t<decltype(field)>::kIsPiece) {
      if (!(event.*field.member).empty()) visit(position, event.*field.member);
    }
  });
}

// Inside the hsa_init that loads the tools.
struct RuntimeOpened {
  static constexpr auto kLayout = layout(Event::runtime_opened, "runtime_opened");
};

struct RuntimeClosed {
  static constexpr auto kLayout = layout(Event::runtime_closed, "runtime_closed");
};

// The first call of a function after the runtime had closed.
struct LateCall {
  Bytes function;
  static constexpr auto kLayout = layout(Event::late_call, "late_call",
                                         field("function", &LateCall::function, Type::character));
};

// Something that could not be captured.
struct Gap {
  Bytes reason;
  static constexpr auto kLayout =
      layout(Event::gap, "gap", field("reason", &Gap::reason, Type::character));
};

// Which agent, pool, cache, ISA or wavefront a handle is. Exact logs also name symbols this way.
struct ObjectName {
  Word handle;
  Bytes name;
  static constexpr auto kLayout = layout(Event::machine_object, "machine_object",
                                         field("handle", &ObjectName::handle, Type::opaque),
                                         field("name", &ObjectName::name, Type::character));
};

// Memory that devices can be pointed at. model::RegionIdentity explains the fields.
struct RegionStart {
  Word base;
  uint64_t size;
  model::RegionKind kind;
  uint64_t tag;
  uint64_t ordinal;
  static constexpr auto kLayout = layout(
      Event::region, "region", field("base", &RegionStart::base, Type::opaque),
      field("size", &RegionStart::size, Type::u64), field("kind", &RegionStart::kind, Type::u8),
      field("tag", &RegionStart::tag, Type::flags64),
      field("ordinal", &RegionStart::ordinal, Type::u64));
};

struct RegionEnd {
  Word base;
  model::RegionKind kind;
  static constexpr auto kLayout =
      layout(Event::region_end, "region_end", field("base", &RegionEnd::base, Type::opaque),
             field("kind", &RegionEnd::kind, Type::u8));
};

// The name of the kernel at an address, before its first dispatch.
struct KernelName {
  Word kernel_object;
  Bytes name;
  static constexpr auto kLayout = layout(
      Event::kernel, "kernel", field("kernel_object", &KernelName::kernel_object, Type::opaque),
      field("name", &KernelName::name, Type::character));
};

// A dispatch or a transfer, as model::Work has it.
struct Submission {
  uint64_t number;
  uint32_t author;
  Word queue;  // 0 for a transfer that a call asked for
  Bytes packet;
  Bytes arguments;
  Bytes transfer;       // a code::Transfer, or nothing
  Bytes input_digests;  // model::InputDigests
  Bytes transfer_arguments;
  static constexpr auto kLayout =
      layout(Event::work, "work", field("number", &Submission::number, Type::u64),
             field("author", &Submission::author, Type::u32),
             field("queue", &Submission::queue, Type::queue),
             field("packet", &Submission::packet, Type::packet),
             field("arguments", &Submission::arguments, Type::byte),
             field("transfer", &Submission::transfer, Type::flags64),
             field("input_digests", &Submission::input_digests, Type::flags64),
             field("transfer_arguments", &Submission::transfer_arguments, Type::byte));
};

// How long some pieces of work took, each.
struct WorkTime {
  uint64_t nanoseconds;
  bool is_measured;
  Bytes works;  // their numbers, as words
  static constexpr auto kLayout =
      layout(Event::work_time, "work_time", field("nanoseconds", &WorkTime::nanoseconds, Type::u64),
             field("is_measured", &WorkTime::is_measured, Type::boolean),
             field("works", &WorkTime::works, Type::u64));
};

// Which work made the Write events that follow on this thread. With a region and no work, they are
// what it held when the CPU first saw it. Only format 1 has both; see Changes.
struct Writers {
  Word region;  // its base, or 0 for the destination of the one copy in `works`
  Bytes works;  // their numbers, as words
  static constexpr auto kLayout =
      layout(Event::write_set, "write_set", field("region", &Writers::region, Type::address),
             field("works", &Writers::works, Type::u64));
};

// Bytes that a device wrote, and the Runs that they belong in. Each is inline or a blob's hash.
struct Write {
  uint64_t offset;
  Bytes runs;
  Bytes bytes;
  static constexpr auto kLayout =
      layout(Event::write, "write", field("offset", &Write::offset, Type::u64),
             field("runs", &Write::runs, Type::byte), field("bytes", &Write::bytes, Type::byte));
};

// core/threads/turns.h explains the next three.
struct Turn {
  uint32_t thread;
  uint8_t reason;
  int64_t result;
  Bytes name;  // at the thread's first turn
  static constexpr auto kLayout =
      layout(Event::turn, "turn", field("seat", &Turn::thread, Type::u32),
             field("why", &Turn::reason, Type::u8), field("result", &Turn::result, Type::i64),
             field("name", &Turn::name, Type::character));
};

struct Pause {
  uint8_t reason;
  static constexpr auto kLayout =
      layout(Event::pause, "pause", field("why", &Pause::reason, Type::u8));
};

struct ClockReading {
  int32_t clock;
  int64_t nanoseconds;
  static constexpr auto kLayout =
      layout(Event::clock, "clock", field("clock", &ClockReading::clock, Type::i32),
             field("nanoseconds", &ClockReading::nanoseconds, Type::i64));
};

// Before a thread's first call: what interpose::ThreadState::origin was.
struct ThreadOrigin {
  uint64_t origin;
  static constexpr auto kLayout = layout(Event::thread_origin, "thread_origin",
                                         field("origin", &ThreadOrigin::origin, Type::flags64));
};

// Packets whose doorbell was rung by a plain store, and no call. They were found when the device
// had taken them, and their Submissions follow.
struct PlainRing {
  Word queue;
  Bytes packets;  // model::RungPackets
  static constexpr auto kLayout =
      layout(Event::plain_ring, "plain_ring", field("queue", &PlainRing::queue, Type::queue),
             field("packets", &PlainRing::packets, Type::byte));
};

// The source of a copy changed while the copy waited, as when a callback fills it. This digest
// takes the place of the Submission's. It is 0 if later work overwrote the source.
struct LateSource {
  uint64_t work;
  uint64_t digest;
  static constexpr auto kLayout =
      layout(Event::late_source, "late_source", field("work", &LateSource::work, Type::u64),
             field("digest", &LateSource::digest, Type::flags64));
};

// Bytes that a kernel may write, from its Submission until its WorkTime. Offsets count from the
// region's base, here and below.
struct Claim {
  uint64_t work;
  Word region;
  uint64_t begin;
  uint64_t end;
  bool is_dense;  // it stores enough to fill them, so they are all its own
  static constexpr auto kLayout = layout(
      Event::claim, "claim", field("work", &Claim::work, Type::u64),
      field("region", &Claim::region, Type::address), field("begin", &Claim::begin, Type::u64),
      field("end", &Claim::end, Type::u64), field("is_dense", &Claim::is_dense, Type::boolean));
};

// The Write events that follow on this thread are changes that were found in claimed bytes. Any
// kernel that claims them may have made each, and so may the host.
struct Changes {
  Word region;
  uint64_t begin;  // of some bytes that hold them all, and that no pending claim divides
  uint64_t end;
  uint64_t work;  // the last to write those bytes, if it is over; or 0
  static constexpr auto kLayout =
      layout(Event::changes, "changes", field("region", &Changes::region, Type::address),
             field("begin", &Changes::begin, Type::u64), field("end", &Changes::end, Type::u64),
             field("work", &Changes::work, Type::u64));
};

// The bits that the Write before this one flipped, stored as its bytes are.
struct Flipped {
  Bytes bits;
  static constexpr auto kLayout =
      layout(Event::flipped, "flipped", field("bits", &Flipped::bits, Type::byte));
};

// Of a part of a region, as some work was given it.
struct Digest {
  uint64_t work;
  Word region;
  uint64_t begin;
  uint64_t end;
  uint64_t digest;
  static constexpr auto kLayout = layout(
      Event::digest, "digest", field("work", &Digest::work, Type::u64),
      field("region", &Digest::region, Type::address), field("begin", &Digest::begin, Type::u64),
      field("end", &Digest::end, Type::u64), field("digest", &Digest::digest, Type::flags64));
};

// Of a part of a region that kernels have used, as it was freed or the runtime closed.
struct FinalDigest {
  Word region;
  uint64_t begin;
  uint64_t end;
  uint64_t digest;
  bool was_skimmed;  // so a kernel may have undone a write of the host's that nobody saw
  static constexpr auto kLayout = layout(
      Event::final_digest, "final_digest", field("region", &FinalDigest::region, Type::address),
      field("begin", &FinalDigest::begin, Type::u64), field("end", &FinalDigest::end, Type::u64),
      field("digest", &FinalDigest::digest, Type::flags64),
      field("was_skimmed", &FinalDigest::was_skimmed, Type::boolean));
};

// The next Submission on this thread is a copy that HIP made with the CPU, and no call.
struct CpuCopy {
  static constexpr auto kLayout = layout(Event::cpu_copy, "cpu_copy");
};

// Somebody has made a PC sampler for that agent, so no Samples means that it took none.
struct SamplerMade {
  Bytes gpu;
  static constexpr auto kLayout =
      layout(Event::sampler, "sampler", field("gpu", &SamplerMade::gpu, Type::character));
};

// A delivery of PC samples, just before its client has it.
struct Samples {
  Bytes gpu;
  uint64_t lost;
  bool was_flushed;
  bool is_continued;  // it has more samples of the delivery before
  Bytes samples;      // model::Samples
  Bytes works;        // a word for each: the work that it is of, or 0
  uint64_t count() const { return works.size() / sizeof(uint64_t); }
  static constexpr auto kLayout = layout(
      Event::samples, "samples", field("gpu", &Samples::gpu, Type::character),
      field("lost", &Samples::lost, Type::u64),
      field("was_flushed", &Samples::was_flushed, Type::boolean),
      field("is_continued", &Samples::is_continued, Type::boolean),
      field("samples", &Samples::samples, Type::byte), field("works", &Samples::works, Type::u64));
};

// A Submission with no transfer, whose author and packet are the nine words before it in its chunk.
struct RungWork {
  uint64_t number;
  Word queue;
  Bytes arguments;
  Bytes input_digests;
  static constexpr auto kLayout =
      layout(Event::rung_work, "rung_work", field("number", &RungWork::number, Type::u64),
             field("queue", &RungWork::queue, Type::queue),
             field("arguments", &RungWork::arguments, Type::byte),
             field("input_digests", &RungWork::input_digests, Type::flags64));
};

// A WorkTime that is not measured, of work whose numbers follow one another.
struct WorkRun {
  uint64_t nanoseconds;
  uint64_t first;
  uint64_t count;
  static constexpr auto kLayout = layout(
      Event::work_run, "work_run", field("nanoseconds", &WorkRun::nanoseconds, Type::u64),
      field("first", &WorkRun::first, Type::u64), field("count", &WorkRun::count, Type::u64));
};

using All = std::tuple<RuntimeOpened, RuntimeClosed, LateCall, Gap, ObjectName, RegionStart,
                       RegionEnd, KernelName, Submission, WorkTime, Writers, Write, Turn, Pause,
                       ClockReading, ThreadOrigin, PlainRing, LateSource, Claim, Changes, Flipped,
                       Digest, FinalDigest, CpuCopy, SamplerMade, Samples, RungWork, WorkRun>;

}  // namespace event
}  // namespace hsarr::log
