#include "mock_hsa/device/signal.h"

#include <fmt/core.h>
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

  void give_back(SignalCell& cell) { resting_.push_back(&cell); }

 private:
  static constexpr size_t kResting = 1024;
  static constexpr size_t kGrowth = size_t{1} << 20;

  std::byte* area_;
  size_t used_bytes_ = 0;
  std::deque<SignalCell*> resting_;
};

Signal* Signal::create(Runtime& runtime, hsa_signal_value_t value, std::string name) {
  auto& cells = runtime.part<SignalCells>();
  SignalCell* cell = cells.take();
  if (!cell) return nullptr;
  std::memset(&cell->abi, 0, sizeof cell->abi);
  cell->abi.kind = AMD_SIGNAL_KIND_USER;
  cell->abi.value = value;
  cell->watched.store(false, std::memory_order_relaxed);
  cell->state.store(SignalCell::State::value, std::memory_order_release);
  const bool internal = !name.empty();
  return &runtime.objects.add(
      std::make_unique<Signal>(cells, *cell),
      {.handle = api::to_word(cell), .name = std::move(name), .internal = internal});
}

Signal& Signal::get(Runtime& runtime, hsa_signal_t handle) {
  require(handle.handle != 0, "the signal is null");
  return runtime.objects.get<Signal>(handle);
}

Signal::~Signal() {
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
