#include "mock_hsa/runtime/segment.h"

#include <sys/shm.h>

#include <atomic>
#include <optional>
#include <utility>

namespace hsarr::mock {
namespace {

std::atomic<size_t> shared_segments{0};

std::optional<Segment::Name> name_of_segment(int id) {
  shmid_ds status{};
  if (shmctl(id, IPC_STAT, &status) != 0 || (status.shm_perm.mode & SHM_DEST) == 0) return {};
  return Segment::Name{id, static_cast<uint32_t>(status.shm_ctime), status.shm_segsz};
}

}  // namespace

std::unique_ptr<Segment> Segment::make(void* address, uint64_t size) {
  const int id = shmget(IPC_PRIVATE, size, IPC_CREAT | SHM_NORESERVE | 0600);
  if (id < 0) return nullptr;
  const bool is_mapped = shmat(id, address, SHM_REMAP) == address;
  shmctl(id, IPC_RMID, nullptr);
  const std::optional<Name> name = is_mapped ? name_of_segment(id) : std::nullopt;
  return name ? std::make_unique<Segment>(*name) : nullptr;
}

std::unique_ptr<Segment> Segment::attach(void* address, const Name& name) {
  if (!exists(name) || shmat(name.id, address, SHM_REMAP) != address) return nullptr;
  auto segment = std::make_unique<Segment>(name);
  segment->share();
  return segment;
}

bool Segment::exists(const Name& name) {
  const std::optional<Name> found = name_of_segment(name.id);
  return found && found->made_at == name.made_at && found->size == name.size;
}

bool Segment::any_is_shared() { return shared_segments != 0; }

Segment::~Segment() {
  if (is_shared_) --shared_segments;
}

const Segment::Name& Segment::share() {
  if (!std::exchange(is_shared_, true)) ++shared_segments;
  return name_;
}

}  // namespace hsarr::mock
