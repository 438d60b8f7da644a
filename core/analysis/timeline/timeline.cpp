#include "core/analysis/timeline/timeline.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/analysis/work/call_text.h"
#include "core/analysis/work/context.h"
#include "core/analysis/work/recorded_queues.h"
#include "core/analysis/work/work_text.h"
#include "core/model/packet.h"

namespace hsarr::analysis {
namespace {

using api::Value;
using log::Event;
using log::Record;

constexpr std::string_view kEstimated = "estimated";

Value detail(std::string_view name, std::string text, Value::Form form = Value::Form::text) {
  return {form, std::move(text), {}, name};
}
Value detail(std::string_view name, uint64_t number) {
  return detail(name, std::to_string(number), Value::Form::literal);
}

class TimelineBuilder {
 public:
  TimelineBuilder(Input& input, CallRange range, TimelineSink& sink)
      : context_(input), range_(range), sink_(sink) {}

  void run();

 private:
  // Work that is never seen to end would otherwise pile up.
  static constexpr size_t kMostUndrawn = 1 << 17;

  struct Queue {
    Track track;
    uint64_t free_at = 0;
  };
  struct Job {
    uint64_t number = 0;
    std::shared_ptr<Job> after;  // the latest that it waits for, until it is drawn
    Slice slice;
    Moment launch;
    std::shared_ptr<Queue> queue;  // null for a copy
    std::vector<Word> signals;     // that show it to be over
    bool is_drawn = false;
    bool is_awaited = false;
  };
  using JobPtr = std::shared_ptr<Job>;
  struct Span {
    Track track;
    uint64_t start = 0;
    uint64_t end = 0;
  };
  struct Thread {
    Span call;  // the latest
    bool is_synchronous = false;
    Word completion_signal = 0;             // of a copy
    JobPtr dependency;                      // of a copy
    std::deque<std::vector<Word>> signals;  // for each of the call's dispatches
  };

  void draw_samples(const log::event::Samples& samples, Track track);
  void take_call(const Record& record, Thread& thread);
  void take_packets(const Record& ring, Thread& thread);
  void take_work(Word queue, Thread& thread);
  void take_read(const Record& call, const Span& span);
  void draw(Job& job, std::optional<uint64_t> duration, std::string_view source);
  void link_to_wait(Job& job, const Span& wait);
  JobPtr latest_of(JobPtr job, std::string_view signals) const;
  void watch(const JobPtr& job, Word signal);
  Track copy_track(uint64_t start, uint64_t end);
  Track new_device_track(const std::string& name);

  Context context_;
  CallRange range_;
  TimelineSink& sink_;
  uint64_t now_ = 0;
  uint64_t latest_end_ = 0;
  uint32_t device_tracks_ = 0;
  std::map<uint32_t, Thread> threads_;
  std::map<Word, std::shared_ptr<Queue>> queues_;  // by handle, and by doorbell
  std::map<const Queue*, JobPtr> latest_jobs_;     // that each has run, or has a barrier for
  std::vector<Queue> copy_tracks_;
  std::map<uint64_t, JobPtr> undrawn_;  // by number
  std::map<Word, JobPtr> job_of_signal_;
  std::map<Word, Span> read_of_signal_;  // the one that ends last
  std::vector<Slice> unfinished_;
};

void TimelineBuilder::run() {
  while (const Record* record = context_.next()) {
    if (record->number > range_.last && undrawn_.empty()) break;
    now_ = record->start;
    latest_end_ = std::max(latest_end_, record->end);
    const auto [thread, is_new] = threads_.try_emplace(record->thread);
    const Track track{false, record->thread};
    if (is_new) sink_.add_track(track, fmt::format("thread {}", record->lineage));
    if (record->entry->kind != log::EntryKind::event) {
      take_call(*record, thread->second);
    } else if (const auto time = record->as<log::event::WorkTime>()) {
      for (const uint64_t number : log::items_of<uint64_t>(time->works)) {
        if (const auto job = undrawn_.extract(number)) {
          draw(*job.mapped(), time->nanoseconds, time->is_measured ? "measured" : kEstimated);
        }
      }
    } else if (record->entry->event == Event::plain_ring) {
      if (range_.holds(*record)) take_packets(*record, thread->second);
    } else if (const auto work = record->as<log::event::Submission>()) {
      if (range_.holds(*record)) take_work(work->queue, thread->second);
    } else if (const auto samples = record->as<log::event::Samples>()) {
      if (range_.holds(*record)) draw_samples(*samples, track);
    } else if (record->entry->event <= Event::gap && range_.holds(*record)) {
      sink_.add_slice({track, "event", std::string(record->info().name), now_, std::nullopt,
                       describe_arguments(*record, context_.names())});
    }
  }
  now_ = latest_end_;
  for (auto& [number, job] : undrawn_) draw(*job, std::nullopt, "never seen to end");
  for (Slice& slice : unfinished_) {
    slice.end = latest_end_;
    sink_.add_slice(slice);
  }
}

void TimelineBuilder::draw_samples(const log::event::Samples& samples, Track track) {
  const Value details{Value::Form::record,
                      {},
                      {detail("gpu", api::printable(samples.gpu)),
                       detail("samples", samples.count()), detail("lost", samples.lost),
                       detail("delivery", samples.was_flushed ? "flushed" : "implicit")}};
  sink_.add_slice({track, "event", "PC samples", now_, std::nullopt, details});
}

void TimelineBuilder::take_call(const Record& record, Thread& thread) {
  for (const auto [queue, doorbell] : queues_in(record)) {
    const Names& names = context_.names();
    const std::string name = names.output_name(api::Type::queue, queue);
    const std::string place = names.input_name(record.info().params()[0].type, record.subject());
    queues_[queue] = queues_[doorbell] =
        std::make_shared<Queue>(Queue{new_device_track(name + " on " + place)});
  }
  if (!range_.holds(record)) return;

  const bool has_ended = record.returned() || record.threw();
  const Span span{{false, record.thread}, record.start, record.end};
  Slice slice{span.track,
              record.is_call() ? "call" : "callback",
              std::string(record.info().name),
              span.start,
              span.end,
              describe_arguments(record, context_.names())};
  std::vector<Value>& details = slice.details.items;
  details.push_back(describe_result(record, context_.names()));
  details.back().name = "returned";
  details.push_back(detail("call", record.number));
  if (record.repeat > 1) details.push_back(detail("repeat", record.repeat));
  if (record.by_tool()) details.push_back(detail("owner", "tool"));
  if (!record.returned()) details.push_back(detail("state", has_ended ? "threw" : "unfinished"));
  has_ended ? sink_.add_slice(slice) : unfinished_.push_back(std::move(slice));

  if (!record.is_call() || record.by_tool()) return;
  const std::optional<size_t> signal = record.info().find_param("completion_signal");
  thread = {span, record.info().does(api::Effect::copies_at_once),
            signal ? record.args[*signal] : 0};
  if (const std::optional<size_t> dependencies = record.info().find_param("dep_signals")) {
    thread.dependency = latest_of(nullptr, record.bytes(log::input_of(*dependencies)));
  }
  if (!record.args.empty() && !record.packets().empty()) take_packets(record, thread);
  if (has_ended && record.info().does(api::Effect::polls_signal, api::Effect::waits))
    take_read(record, span);
}

// `ring` is about a doorbell, or for a plain store about a queue.
// A barrier's signal shows that the work before it is over.
void TimelineBuilder::take_packets(const Record& ring, Thread& thread) {
  const std::shared_ptr<Queue> queue = queues_[ring.subject()];
  if (!queue) return;
  for (const model::RungPacket& packet : ring.packets()) {
    if (model::type_of(packet) == HSA_PACKET_TYPE_KERNEL_DISPATCH) {
      thread.signals.emplace_back();
    } else {
      sink_.add_slice({queue->track, "packet",
                       api::enum_name(api::Type::packet_type, model::type_of(packet)), now_,
                       std::nullopt, describe_packet(packet, context_.names())});
      const bool has_five = model::type_of(packet) == HSA_PACKET_TYPE_BARRIER_AND;
      JobPtr& latest = latest_jobs_[queue.get()];
      latest = latest_of(latest, api::bytes_of(packet.bytes)
                                     .substr(offsetof(hsa_barrier_and_packet_t, dep_signal),
                                             (has_five ? 5 : 1) * sizeof(Word)));
    }
    const Word signal = model::completion_signal_of(packet);
    if (signal == 0) continue;
    if (thread.signals.empty()) {
      watch(latest_jobs_[queue.get()], signal);
    } else {
      thread.signals.back().push_back(signal);
    }
  }
}

TimelineBuilder::JobPtr TimelineBuilder::latest_of(JobPtr job, std::string_view signals) const {
  for (const Word signal : log::items_of<Word>(signals)) {
    const auto found = signal == 0 ? job_of_signal_.end() : job_of_signal_.find(signal);
    if (found == job_of_signal_.end() || !found->second) continue;
    if (!job || found->second->number > job->number) job = found->second;
  }
  return job;
}

void TimelineBuilder::watch(const JobPtr& job, Word signal) {
  job_of_signal_[signal] = job;
  if (job && !job->is_drawn) job->signals.push_back(signal);
}

void TimelineBuilder::take_work(Word queue, Thread& thread) {
  const RecordedWork& work = context_.work();
  const char* category = !work.transfer ? "kernel" : work.transfer->is_fill() ? "fill" : "copy";
  const JobPtr job = std::make_shared<Job>();
  job->slice = {
      {}, category, work.transfer ? direction_of(work) : whole_kernel_text(work.kernel), now_};
  job->slice.details = {
      Value::Form::record, {}, {detail("work", context_.work_text()), detail("call", work.call)}};
  job->launch = {thread.call.track, now_};
  job->number = work.number;
  job->after = thread.dependency;
  if (thread.is_synchronous && queue == 0) {
    job->slice.start = job->launch.time = thread.call.start;
    return draw(*job, now_ - std::min(now_, thread.call.start), "the call's");
  }
  if (queue == 0) watch(job, thread.completion_signal);
  if (queue != 0) job->queue = queues_[queue];
  if (job->queue) job->after = std::exchange(latest_jobs_[job->queue.get()], job);
  if (job->queue && job->after && job->after->queue == job->queue) job->after = nullptr;
  if (!thread.signals.empty()) {
    for (const Word signal : thread.signals.front()) watch(job, signal);
    thread.signals.pop_front();
  }
  undrawn_.emplace_hint(undrawn_.end(), work.number, job);
  if (undrawn_.size() > kMostUndrawn) {
    draw(*undrawn_.extract(undrawn_.begin()).mapped(), 0,
         fmt::format("not known: {} later pieces of work were in flight", kMostUndrawn));
  }
}

void TimelineBuilder::take_read(const Record& call, const Span& span) {
  std::vector<Word> signals;
  for (size_t i = 0; i < call.args.size(); ++i) {
    const api::Param& param = call.info().params()[i];
    if (param.type != api::Type::signal) continue;
    signals = param.extent == api::Extent::value
                  ? std::vector{call.args[i]}
                  : log::items_of<Word>(
                        call.bytes(param.is_input() ? log::input_of(i) : log::output_of(i)));
  }
  for (const Word signal : signals) {
    Span& latest = read_of_signal_[signal];
    if (span.end >= latest.end) latest = span;
    const auto found = job_of_signal_.find(signal);
    if (found != job_of_signal_.end() && found->second && found->second->is_drawn) {
      link_to_wait(*found->second, span);
    }
  }
}

// Without a duration it lasts until now.
void TimelineBuilder::draw(Job& job, std::optional<uint64_t> duration, std::string_view source) {
  Slice& slice = job.slice;
  if (job.queue) slice.start = std::max(slice.start, job.queue->free_at);
  if (const JobPtr before = std::move(job.after); before && before->is_drawn) {
    slice.start = std::max(slice.start, *before->slice.end);
  }
  // An estimate counts from the submission, so it may reach past the time at which work was over.
  const uint64_t until_now = now_ - std::min(now_, slice.start);
  const uint64_t length =
      source == kEstimated ? std::min(*duration, until_now) : duration.value_or(until_now);
  const uint64_t end = slice.start + std::max<uint64_t>(1, length);
  slice.end = end;
  slice.track = job.queue ? job.queue->track : copy_track(slice.start, end);
  if (job.queue) job.queue->free_at = end;
  slice.details.items.push_back(detail("duration", std::string(source)));
  sink_.add_slice(slice);
  sink_.add_arrow("launch", job.launch, {slice.track, slice.start});
  job.is_drawn = true;
  for (const Word signal : job.signals) {
    const auto read = read_of_signal_.find(signal);
    if (duration && read != read_of_signal_.end() && read->second.end >= now_) {
      link_to_wait(job, read->second);
    }
  }
}

void TimelineBuilder::link_to_wait(Job& job, const Span& wait) {
  // Viewers take a slice's last moment to be outside it.
  const uint64_t to = std::max(wait.start, wait.end - std::min<uint64_t>(wait.end, 2));
  if (to < job.slice.start || std::exchange(job.is_awaited, true)) return;
  const uint64_t from = job.slice.start + (*job.slice.end - job.slice.start) / 2;
  sink_.add_arrow("completion", {job.slice.track, std::min(from, to)}, {wait.track, to});
}

// Copies can overlap, which slices on one track must not.
Track TimelineBuilder::copy_track(uint64_t start, uint64_t end) {
  auto free = std::ranges::find_if(copy_tracks_, [&](auto& one) { return one.free_at <= start; });
  if (free == copy_tracks_.end()) {
    const size_t number = copy_tracks_.size() + 1;
    const std::string name = number == 1 ? "copies" : fmt::format("copies ({})", number);
    free = copy_tracks_.insert(copy_tracks_.end(), {new_device_track(name)});
  }
  free->free_at = end;
  return free->track;
}

Track TimelineBuilder::new_device_track(const std::string& name) {
  const Track track{true, device_tracks_++};
  sink_.add_track(track, name);
  return track;
}

}  // namespace

void draw_timeline(Input& input, CallRange range, TimelineSink& sink) {
  TimelineBuilder(input, range, sink).run();
}

}  // namespace hsarr::analysis
