#include "core/schedule/run_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <utility>

#include "core/base/text.h"

namespace hsarr::schedule {
namespace {

// Lines of fields that tabs separate. Only the pages that are written take up memory.
template <size_t Size>
struct Lines {
  std::string_view text() const { return {bytes.data(), size}; }

  // One that does not fit, or whose writer dies, is left out whole.
  class Line {
   public:
    Line(Lines& lines, char kind) : lines_(lines), end_(lines.size) { put(kind); }
    ~Line() {
      put('\n');
      lines_.is_full |= end_ > Size;
      if (!lines_.is_full) lines_.size = end_;
    }

    void add(std::string_view field, char prefix = '\0') {
      put('\t');
      if (prefix != '\0') put(prefix);
      for (const char letter : field) put(letter == '\t' || letter == '\n' ? ' ' : letter);
    }
    void add(uint64_t number) { add(fmt::format_int(number).c_str()); }

   private:
    void put(char letter) {
      if (end_++ < Size) lines_.bytes[end_ - 1] = letter;
    }

    Lines& lines_;
    size_t end_;
  };

  Line line(char kind) { return {*this, kind}; }

  size_t size;
  bool is_full;
  std::array<char, Size> bytes;
};

uint64_t take_number(std::string_view& line) {
  return parse_number(take_until(line, '\t')).value_or(0);
}

// Of /proc's file about a process. Empty if it is gone.
std::string status_field(pid_t process, std::string_view name) {
  std::ifstream status(fmt::format("/proc/{}/status", process));
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(name)) return std::string(trimmed(line.substr(name.size())));
  }
  return {};
}

}  // namespace

struct RunFile::Layout {
  std::atomic<pid_t> owner;
  std::atomic<bool> has_passed;
  size_t step_count;
  bool has_threads;
  bool stops_at_misfit;
  Detail detail;
  size_t plan_size;
  Lines<size_t{1} << 20> remarks;
  Lines<size_t{64} << 20> steps;  // after the plan
};

RunFile::RunFile(const Plan& plan) {
  // The standard streams may be closed, and this must not become one.
  const int first = memfd_create("hsarr-run", MFD_CLOEXEC);
  descriptor_ = fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(first);
  map(ftruncate(descriptor_, sizeof(Layout)) == 0 ? descriptor_ : -1);
  reset(plan);
}

// The program never sees a descriptor of ours.
RunFile::RunFile(const char* path) {
  const int descriptor = open(path, O_RDWR | O_CLOEXEC);
  map(lseek(descriptor, 0, SEEK_END) == sizeof(Layout) ? descriptor : -1);
  close(descriptor);
}

void RunFile::map(int descriptor) {
  void* const memory =
      mmap(nullptr, sizeof(Layout), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (memory == MAP_FAILED)
    throw std::system_error(errno, std::generic_category(), "cannot share a schedule in memory");
  file_ = static_cast<Layout*>(memory);
}

RunFile::~RunFile() {
  munmap(file_, sizeof(Layout));
  if (descriptor_ >= 0) close(descriptor_);
}

std::string RunFile::path() const {
  return fmt::format("/proc/{}/fd/{}", std::filesystem::read_symlink("/proc/self").string(),
                     descriptor_);
}

void RunFile::reset(const Plan& plan) {
  file_->owner = 0;
  file_->has_passed = false;
  file_->step_count = file_->remarks.size = file_->steps.size = 0;
  file_->remarks.is_full = file_->steps.is_full = false;
  file_->has_threads = plan.schedule.has_threads;
  file_->stops_at_misfit = plan.stops_at_misfit;
  file_->detail = plan.detail;
  file_->steps.line('P').add(to_text(plan.schedule));
  for (const auto& [anchor, actor] : plan.loose) {
    auto line = file_->steps.line('L');
    line.add(anchor);
    line.add(actor);
  }
  file_->plan_size = file_->steps.size;
}

Plan RunFile::plan() const {
  std::string_view text = file_->steps.text().substr(0, file_->plan_size);
  Plan plan{parse(take_until(text, '\n').substr(2)), {}, file_->stops_at_misfit, file_->detail};
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n').substr(2);
    const std::string_view anchor = take_until(line, '\t');
    plan.loose.emplace(anchor, line);
  }
  return plan;
}

bool RunFile::claim() {
  pid_t owner = 0;
  if (file_->owner.compare_exchange_strong(owner, getpid()) || owner == getpid()) return true;
  const std::string state = status_field(owner, "State:");
  const bool has_ended = state.empty() || state.starts_with('Z');
  if (!has_ended || !file_->owner.compare_exchange_strong(owner, getpid())) return false;
  if (status_field(getpid(), "TracerPid:") != "0") {
    reset(plan());
    file_->owner = getpid();
  }
  return true;
}

void RunFile::mark_passed() { file_->has_passed = true; }

bool RunFile::has_passed() const { return file_->has_passed; }

size_t RunFile::step_count() const { return file_->step_count; }

void RunFile::add_step(size_t chosen, std::string_view anchor, uint64_t site,
                       std::span<const Option> options) {
  ++file_->step_count;
  if (file_->steps.is_full) return;
  auto line = file_->steps.line('S');
  line.add(chosen);
  line.add(anchor);
  line.add(site);
  for (const Option& option : options) line.add(option.text, option.preempts ? '!' : '=');
}

void RunFile::add_whereabouts(size_t option, size_t lock, const inspect::Stack& stack) {
  if (file_->steps.is_full) return;
  auto line = file_->steps.line('W');
  line.add(option);
  line.add(lock);
  std::string_view library;
  for (const uintptr_t code : stack) {
    const inspect::Place place = code != 0 ? inspect::Place::of(code) : inspect::Place{};
    if (!is_users(place)) continue;
    line.add(std::exchange(library, place.library) == place.library ? "" : place.library);
    line.add(place.address);
  }
}

void RunFile::add_remark(char kind, std::string_view text) { file_->remarks.line(kind).add(text); }

Trace RunFile::trace() const {
  Trace trace;
  trace.has_threads = file_->has_threads;
  trace.was_followed = file_->owner != 0;
  trace.is_whole = !file_->steps.is_full;
  trace.step_count = file_->step_count;
  trace.lines_ = file_->steps.text().substr(file_->plan_size);
  for (std::string_view text = file_->remarks.text(); !text.empty();) {
    std::string_view line = take_until(text, '\n');
    const std::string_view kind = take_until(line, '\t');
    if (kind == "N") trace.notes.emplace_back(line);
    if (kind == "U") trace.unordered.emplace(line);
    if (kind == "M" && trace.misfit.empty()) trace.misfit = line;
  }
  const Schedule planned = plan().schedule;
  const auto unreached = planned.departures.upper_bound(trace.step_count);
  if (trace.misfit.empty() && unreached != planned.departures.end()) {
    trace.misfit =
        fmt::format("the run has only {} steps, not {}", trace.step_count, unreached->first);
  }
  return trace;
}

std::vector<Step> Trace::steps() const {
  std::vector<Step> steps;
  for (std::string_view text = lines_; !text.empty();) {
    std::string_view line = take_until(text, '\n');
    if (take_until(line, '\t') == "S") {
      Step& step = steps.emplace_back();
      step.chosen = take_number(line);
      step.anchor = take_until(line, '\t');
      step.site = take_number(line);
      while (!line.empty()) {
        const std::string_view option = take_until(line, '\t');
        step.options.push_back({std::string(option.substr(1)), option.starts_with('!')});
      }
      continue;
    }
    Whereabouts& where = steps.back().whereabouts.emplace_back();
    where.option = take_number(line);
    if (const uint64_t lock = take_number(line)) where.lock = fmt::format("lock#{}", lock);
    while (!line.empty()) {
      const std::string_view library = take_until(line, '\t');
      where.calls.emplace_back(library.empty() ? where.calls.back().first : std::string(library),
                               take_number(line));
    }
  }
  return steps;
}

Schedule Trace::departures() const {
  Schedule schedule{has_threads};
  size_t number = 0;
  for (const Step& step : steps()) {
    ++number;
    if (step.chosen != 0) schedule.departures[number] = step.options.at(step.chosen).text;
  }
  return schedule;
}

}  // namespace hsarr::schedule
