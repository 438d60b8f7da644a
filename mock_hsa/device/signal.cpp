#include "mock_hsa/device/signal.h"

#include <fmt/format.h>
#include <sys/mman.h>

namespace hsarr::mock {

// A freed cell rests before it is used again, so that a stale handle is still known to be stale.
class SignalCells : public Part {
 public:
  explicit SignalCells(Runtime& runtime) : area_(runtime.address_space.signal_area()) {
    SignalCell::first = reinterpret_cast<uint64_t>(area_);
  }

  SignalCell* take() {
    if (resting_.size() > kResting) {
      SignalCell* cell = resting_.front();
      resting_.pop_front();
      return cell;
    }
    return take_fresh();
  }

  // The first cell of a page in which no other is used.
  SignalCell* take_page() {
    while (used_bytes_ % kPageSize != 0) give_back(*take_fresh());
    SignalCell* cell = take_fresh();
    used_bytes_ = round_up(used_bytes_, kPageSize);
    return cell;
  }

  void give_back(SignalCell& cell) { resting_.push_back(&cell); }

 private:
  static constexpr size_t kResting = 1024;
  static constexpr size_t kGrowth = size_t{1} << 20;

  SignalCell* take_fresh() {
    if (used_bytes_ == SignalCell::mapped_bytes) {
      if (used_bytes_ == AddressSpace::kSignalBytes ||
          mprotect(area_ + used_bytes_, kGrowth, PROT_READ | PROT_WRITE) != 0) {
        return nullptr;
      }
      SignalCell::mapped_bytes += kGrowth;
    }
    used_bytes_ += sizeof(SignalCell);
    return reinterpret_cast<SignalCell*>(area_ + used_bytes_) - 1;
  }

  std::byte* area_;
  size_t used_bytes_ = 0;
  std::deque<SignalCell*> resting_;
};

namespace {

void start_cell(SignalCell& cell, hsa_signal_value_t value) {
  std::memset(&cell.abi, 0, sizeof cell.abi);
  cell.abi.kind = AMD_SIGNAL_KIND_USER;
  cell.abi.value = value;
  cell.watched.store(false, std::memory_order_relaxed);
  cell.state.store(SignalCell::State::value, std::memory_order_release);
}

Signal& add_signal(Runtime& runtime, SignalCell& cell, std::string name = {}) {
  const bool internal = !name.empty();
  return runtime.objects.add(
      std::make_unique<Signal>(runtime.part<SignalCells>(), cell),
      {.handle = api::to_word(&cell), .name = std::move(name), .internal = internal});
}

Signal* add_ipc_signal(Runtime& runtime, SignalCell& cell, std::unique_ptr<Segment> segment) {
  Signal& signal = add_signal(runtime, cell);
  signal.segment = std::move(segment);
  signal.polled = true;
  return &signal;
}

}  // namespace

Signal* Signal::create(Runtime& runtime, hsa_signal_value_t value, std::string name) {
  SignalCell* cell = runtime.part<SignalCells>().take();
  if (!cell) return nullptr;
  start_cell(*cell, value);
  return &add_signal(runtime, *cell, std::move(name));
}

Signal* Signal::create_for_ipc(Runtime& runtime, hsa_signal_value_t value) {
  SignalCell* cell = runtime.part<SignalCells>().take_page();
  std::unique_ptr<Segment> segment = cell ? Segment::make(cell, kPageSize) : nullptr;
  if (!segment) return nullptr;
  start_cell(*cell, value);
  return add_ipc_signal(runtime, *cell, std::move(segment));
}

Signal* Signal::attach(Runtime& runtime, const Segment::Name& name) {
  SignalCell* cell = runtime.part<SignalCells>().take_page();
  std::unique_ptr<Segment> segment = cell ? Segment::attach(cell, name) : nullptr;
  return segment ? add_ipc_signal(runtime, *cell, std::move(segment)) : nullptr;
}

Signal& Signal::get(Runtime& runtime, hsa_signal_t handle) {
  require(handle.handle != 0, "the signal is null");
  return runtime.objects.get<Signal>(handle);
}

Signal::~Signal() {
  // It lives on for its other handles.
  if (segment) {
    std::ignore = mmap(&cell, kPageSize, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
  }
  cell.state.store(SignalCell::State::dead, std::memory_order_release);
  cells_.give_back(cell);
}

void Signal::become_doorbell(Doorbell& queue) {
  doorbell = &queue;
  polled = true;
  cell.state = SignalCell::State::doorbell;
}

std::string describe(const Runtime& runtime, const Condition& condition) {
  constexpr std::string_view kComparisons[] = {"==", "!=", "<", ">="};
  const api::Word comparison = api::to_word(condition.comparison);
  SignalCell* cell = SignalCell::at(condition.signal);
  return fmt::format("{}{} {} {} (it is {})",
                     runtime.objects.describe(api::Type::signal, condition.signal.handle),
                     condition.mask == -1 ? "" : fmt::format(" & {:#x}", uint64_t(condition.mask)),
                     comparison < std::size(kComparisons) ? kComparisons[comparison] : "?",
                     condition.value, cell ? cell->value().load() : 0);
}

}  // namespace hsarr::mock
