#include "core/analysis/diff/work_difference.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/analysis/diff/results.h"
#include "core/analysis/work/work_text.h"

namespace hsarr::analysis {
namespace {

using model::RegionKind;

// For each of the census, the work that waits for its partner, and the results that do.
constexpr size_t kMostHeld = 1 << 14;

uint64_t shape_of(const RecordedWork& work) {
  std::vector<uint64_t> words{log::hash_of(work.kernel).low};
  const auto add_place = [&](const RecordedPointer& pointer) {
    const RecordedRegion* region = pointer.region();
    if (!region || region->kind() == RegionKind::locked ||
        (work.transfer && region->is_on_host())) {
      return words.push_back(0);
    }
    const model::RegionIdentity likeness = likeness_of(region->identity);
    words.insert(words.end(), {likeness.size, likeness.tag, pointer.address - region->base});
  };
  if (const hsa_kernel_dispatch_packet_t& packet = work.packet; !work.transfer) {
    words.insert(words.end(),
                 {work.code ? work.code->identity.tag : 0, packet.grid_size_x, packet.grid_size_y,
                  packet.grid_size_z, packet.workgroup_size_x, packet.workgroup_size_y,
                  packet.workgroup_size_z, packet.group_segment_size, packet.private_segment_size});
  } else {
    const code::Box& extent = work.transfer->extent;
    words = {extent.width, extent.height, extent.depth};
    add_place(work.to);
    add_place(work.from);
  }
  for (size_t at = 0; at < work.arguments.size(); at += sizeof(Word)) {
    const Word word = api::load<Word>(std::string_view(work.arguments).substr(at));
    if (const auto pointer = work.pointers.find(at); pointer != work.pointers.end()) {
      add_place(pointer->second);
    } else {
      words.push_back(looks_like_a_pointer(word) ? 0 : word);
    }
  }
  return log::hash_of(log::bytes_of_all(words)).low;
}

// The second run, as of one piece of its work.
class SecondRun : public OtherRun {
 public:
  SecondRun(const KeptWork& work, bool is_threaded) : work_(work), is_threaded_(is_threaded) {}

  RecordedRegion* region_at(uint64_t address) const override {
    for (const auto& region : work_.regions) {
      if (region->holds(address)) return region.get();
    }
    return nullptr;
  }

  std::string place_text(uint64_t address) const override {
    return analysis::place_text({address, region_at(address), region_at(address - 1)});
  }

  bool pair(RecordedRegion& first, uint64_t address, uint64_t /*shift*/) override {
    RecordedRegion& second = *region_at(address);
    if (first.kind() == RegionKind::locked && second.kind() == RegionKind::locked) return true;
    if (likeness_of(first.identity) != likeness_of(second.identity)) {
      unlike = {first.identity, second.identity};
      return false;
    }
    if (first.partner || second.partner) {
      return first.partner == second.identity && second.partner == first.identity;
    }
    if (!is_threaded_ && first.identity.ordinal != second.identity.ordinal) return false;
    first.partner = second.identity;
    second.partner = first.identity;
    return true;
  }

  std::optional<Both<model::RegionIdentity>> unlike;  // the latest two that could not be paired

 private:
  const KeptWork& work_;
  bool is_threaded_;
};

// Two runs' allocations can have one name, so this says how they differ.
void add_sizes(const Both<model::RegionIdentity>& regions, FieldDifference& field) {
  if (regions[0].size == regions[1].size) {
    field.actual += " (in another pool)";
  } else {
    field.expected += fmt::format(" (of {} bytes)", regions[0].size);
    field.actual += fmt::format(" (of {} bytes)", regions[1].size);
  }
}

WorkDifferences compare_kept(const KeptWork& a, const KeptWork& b, bool is_threaded) {
  model::Work other{b.work.packet, b.kernel, b.work.arguments, b.work.transfer};
  // A rebuilt program has another code object, which says less than a changed argument does.
  const bool has_other_code =
      a.kernel && b.kernel && a.kernel->code->identity.tag != b.kernel->code->identity.tag;
  if (has_other_code) {
    other.kernel = std::make_shared<model::LoadedKernel>(
        model::LoadedKernel{b.kernel->kernel, a.kernel->code});
  }
  SecondRun run(b, is_threaded);
  WorkDifferences found = compare_work(a.work, other, run, StructChanges::count_unless_addresses);
  if (found.certain && run.unlike) add_sizes(*run.unlike, *found.certain);
  if (!found.certain && has_other_code) {
    found.certain = {"the code object or GPU", a.work.code->name, b.work.code->name + " (another)"};
  }
  return found;
}

// One thread's work in both runs.
struct Lane {
  std::deque<WorkPtr> waiting;  // of the run that is ahead
  size_t ahead = 0;
  Both<uint64_t> seen{};
  bool has_differed = false;
  bool is_put_off = false;
  bool has_data_differed = false;
  std::optional<Difference> doubt;
  std::vector<Difference> found;
};

// One reading of both logs. Threads that are too far apart in them are put off to a later one.
class WorkPass {
 public:
  WorkPass(const Both<std::string>& paths, const WorkRules& rules, const Progress& progress,
           const std::set<std::string>& only)
      : rules_(rules), only_(only), runs_{Run(paths[0], progress), Run(paths[1], {})} {}

  // Returns the threads that it put off.
  std::set<std::string> run(std::vector<Difference>& differences);

 private:
  struct Run {
    Run(const std::string& path, const Progress& progress) : input(path, progress) {}

    Input input;
    Context context{input};
    ResultCollector results;
    size_t waiting = 0;
    bool is_over = false;
  };

  void advance(size_t side);
  WorkPtr keep(size_t side);
  void add_work(size_t side, Lane& lane, const WorkPtr& work);
  void compare(Lane& lane, const KeptWork& a, const KeptWork& b);
  void add_result(size_t side, WorkResult result);
  void note_data(Lane& lane, Difference difference);
  void drop_waiting(Lane& lane);
  void put_off_the_longest();
  std::vector<Difference> unmatched();

  const WorkRules& rules_;
  const std::set<std::string>& only_;  // all, if it is empty
  Both<Run> runs_;
  std::map<std::string, Lane, std::less<>> lanes_;
  std::map<std::tuple<uint64_t, std::string, int64_t>, WorkResult> lone_results_;
};

std::set<std::string> WorkPass::run(std::vector<Difference>& differences) {
  for (size_t side = 0; !runs_[0].is_over || !runs_[1].is_over;) {
    const bool is_level = runs_[0].waiting == runs_[1].waiting;
    side = is_level ? 1 - side : runs_[0].waiting > runs_[1].waiting;
    advance(runs_[side].is_over ? 1 - side : side);
    if (runs_[0].waiting + runs_[1].waiting > kMostHeld) put_off_the_longest();
  }
  std::set<std::string> put_off;
  std::ranges::move(unmatched(), std::back_inserter(differences));
  for (auto& [lineage, lane] : lanes_) {
    if (lane.is_put_off) {
      put_off.insert(lineage);
      continue;
    }
    if (lane.found.empty() && lane.doubt) differences.push_back(*lane.doubt);
    std::ranges::move(lane.found, std::back_inserter(differences));
  }
  return put_off;
}

// Reads up to the run's next piece of work.
void WorkPass::advance(size_t side) {
  Run& run = runs_[side];
  while (const log::Record* record = run.context.next()) {
    if (rules_.compares_data) {
      if (auto result = run.results.add(*record)) add_result(side, std::move(*result));
    }
    if (record->entry->event != log::Event::work) continue;
    const WorkPtr work = keep(side);
    const std::string lineage(work->work.author);
    if ((only_.empty() || only_.contains(lineage)) &&
        (rules_.moved_shapes.empty() || !rules_.moved_shapes.contains(shape_of(work->work)))) {
      add_work(side, lanes_[lineage], work);
    }
    if (rules_.compares_data) run.results.add_work(work);
    return;
  }
  for (WorkResult& result : run.results.take_rest()) add_result(side, std::move(result));
  run.is_over = true;
}

WorkPtr WorkPass::keep(size_t side) {
  Context& context = runs_[side].context;
  auto kept = std::make_shared<KeptWork>(KeptWork{context.work()});
  const RecordedWork& work = kept->work;
  const auto hold = [&](const RecordedPointer& pointer) {
    for (RecordedRegion* region : {pointer.inside, pointer.past}) {
      if (region) kept->regions.push_back(region->shared_from_this());
    }
  };
  for (const RecordedPointer& pointer : {work.to, work.from, {0, work.code}}) hold(pointer);
  for (const auto& [offset, pointer] : work.pointers) hold(pointer);
  if (work.transfer || work.kernel.empty()) return kept;
  kept->kernel = context.kernel_at(work.packet.kernel_object);
  if (!kept->kernel) {
    kept->kernel = std::make_shared<model::LoadedKernel>(
        model::LoadedKernel{{std::string(work.kernel) + ".kd"}, work.code->shared_from_this()});
  }
  return kept;
}

void WorkPass::add_work(size_t side, Lane& lane, const WorkPtr& work) {
  if (lane.has_differed || lane.is_put_off) return;
  work->position = ++lane.seen[side];
  if (lane.waiting.empty() || lane.ahead == side) {
    if (runs_[1 - side].is_over && !lane.waiting.empty()) return;
    lane.ahead = side;
    lane.waiting.push_back(work);
    ++runs_[side].waiting;
    return;
  }
  const WorkPtr partner = std::move(lane.waiting.front());
  lane.waiting.pop_front();
  --runs_[1 - side].waiting;
  side == 0 ? compare(lane, *work, *partner) : compare(lane, *partner, *work);
}

void WorkPass::compare(Lane& lane, const KeptWork& a, const KeptWork& b) {
  WorkDifferences found = compare_kept(a, b, rules_.is_threaded);
  if (found.certain) {
    lane.found.insert(lane.found.begin(), {"work", {a.side(), b.side()}, found.certain});
    lane.has_differed = true;
    return drop_waiting(lane);
  }
  if (found.doubtful && !lane.doubt) {
    lane.doubt = {"work", {a.side(), b.side()}, found.doubtful, false};
  }
  if (!rules_.compares_data) return;
  if (auto sent = compare_sent_data(a, b)) note_data(lane, std::move(*sent));
}

void WorkPass::note_data(Lane& lane, Difference difference) {
  if (!difference.is_certain) {
    if (!lane.doubt) lane.doubt = std::move(difference);
  } else if (!std::exchange(lane.has_data_differed, true)) {
    lane.found.push_back(std::move(difference));
  }
}

void WorkPass::add_result(size_t side, WorkResult result) {
  const auto lane = lanes_.find(result.work->work.author);
  if (result.work->position == 0 || lane->second.has_differed || lane->second.has_data_differed) {
    return;
  }
  result.side = side;
  const std::tuple key(result.work->position, lane->first, result.argument);
  const auto partner = lone_results_.find(key);
  if (partner == lone_results_.end() || partner->second.side == side) {
    lone_results_.insert_or_assign(key, std::move(result));
    if (lone_results_.size() > kMostHeld) lone_results_.erase(lone_results_.begin());
    return;
  }
  const WorkResult& a = side == 0 ? result : partner->second;
  const WorkResult& b = side == 0 ? partner->second : result;
  if (auto found = compare_results(a, runs_[0].input, b, runs_[1].input)) {
    note_data(lane->second, std::move(*found));
  }
  lone_results_.erase(partner);
}

void WorkPass::drop_waiting(Lane& lane) {
  runs_[lane.ahead].waiting -= lane.waiting.size();
  lane.waiting.clear();
}

// The run that is behind is always the one that is read, so a thread on its own never waits long.
void WorkPass::put_off_the_longest() {
  const auto length = [](const auto& entry) { return entry.second.waiting.size(); };
  Lane& longest = std::ranges::max_element(lanes_, {}, length)->second;
  if (longest.waiting.size() < 2) return;
  longest.is_put_off = true;
  drop_waiting(longest);
}

// Where each run has work that the other lacks, it is likely to be one change, on a thread that
// has another name.
std::vector<Difference> WorkPass::unmatched() {
  Both<std::vector<WorkPtr>> extra;
  for (const auto& [lineage, lane] : lanes_) {
    if (!lane.waiting.empty()) extra[lane.ahead].push_back(lane.waiting.front());
  }
  std::vector<Difference> differences(std::max(extra[0].size(), extra[1].size()), {"work"});
  for (size_t i = 0; i < differences.size(); ++i) {
    for (const size_t side : {0, 1}) {
      if (i < extra[side].size()) differences[i].sides[side] = extra[side][i]->side();
    }
    if (i >= extra[0].size() || i >= extra[1].size()) continue;
    differences[i].field = compare_kept(*extra[0][i], *extra[1][i], true)
                               .certain.value_or(FieldDifference{
                                   "the thread", api::printable(extra[0][i]->work.author),
                                   api::printable(extra[1][i]->work.author)});
  }
  return differences;
}

}  // namespace

void WorkCensus::add(const RecordedWork& work) {
  const uint64_t shape = shape_of(work);
  if (counts_.size() >= kMostHeld && !counts_.contains(shape)) return;
  ++counts_[shape][std::string(work.author)];
}

std::set<uint64_t> WorkCensus::moved_in(const WorkCensus& other, bool is_in_any_order) const {
  const auto total = [](const auto& by_thread) {
    uint64_t sum = 0;
    for (const auto& [lineage, count] : by_thread) sum += count;
    return sum;
  };
  std::set<uint64_t> moved;
  for (const auto& [shape, own] : counts_) {
    const auto theirs = other.counts_.find(shape);
    if (theirs != other.counts_.end() && (is_in_any_order || own != theirs->second) &&
        total(own) == total(theirs->second)) {
      moved.insert(shape);
    }
  }
  return moved;
}

std::vector<Difference> differences_in_work(const Both<std::string>& paths, const WorkRules& rules,
                                            const Progress& progress) {
  std::vector<Difference> differences;
  std::set<std::string> threads;
  do {
    threads = WorkPass(paths, rules, progress, threads).run(differences);
  } while (!threads.empty());
  return differences;
}

}  // namespace hsarr::analysis
