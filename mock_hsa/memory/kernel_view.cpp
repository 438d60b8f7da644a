#include "mock_hsa/memory/kernel_view.h"

namespace hsarr::mock {

std::unique_lock<std::shared_mutex> KernelView::change() {
  const std::lock_guard guard(turnstile_);
  return std::unique_lock(slices_);
}

void KernelView::begin_slice() {
  const std::lock_guard guard(turnstile_);
  slices_.lock_shared();
}

void KernelView::add(uint64_t address, uint64_t size, uint64_t on_host) {
  const auto guard = change();
  windows_.insert(address, size, on_host);
}

void KernelView::remove(uint64_t address) {
  const auto guard = change();
  windows_.erase(address);
}

void KernelView::open_pages(uint64_t address, uint64_t size, int by) {
  const auto guard = change();
  opened_.update(ByteRange{address, address + size}.rounded_to(kPageSize),
                 [&](int& count) { count += by; });
  openings_ += by;
  if (openings_ == 0) opened_.clear();
}

gpu::Window KernelView::window_at(uint64_t address) const {
  if (const auto* own = windows_.holding(address)) return {own->base, own->size, own->value};
  bool is_open = false;
  opened_.for_each({address, address + 1}, [&](ByteRange, int count) { is_open = count > 0; });
  if (!is_open) return {};
  const ByteRange pages = opened_.piece_at(address);
  return gpu::mapping_at(address).within(pages.begin, pages.end);
}

void KernelView::forked() {
  std::construct_at(&turnstile_);
  std::construct_at(&slices_);
}

}  // namespace hsarr::mock
