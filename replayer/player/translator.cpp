#include "replayer/player/translator.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <bit>

#include "mock_hsa/confinement.h"

namespace hsarr::replayer {
namespace {

using api::Category;
using api::Type;

// The log gives the machine's objects by name, not by type.
std::pair<Type, Word> key_of(Type type, Word handle) {
  return {api::belongs_to_machine(type) ? Type::agent : type, handle};
}

}  // namespace

Translator::Translator() {
  constexpr uint64_t kLargestWindow = uint64_t{16} << 30;
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  window_ = std::min(kLargestWindow, std::bit_floor(limit.rlim_cur / 8));
  blank_ = mmap(nullptr, 2 * window_, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (blank_ == MAP_FAILED) {
    throw log::Error(fmt::format(
        "cannot reserve {} MiB of address space to play the log in: {}. Under `ulimit -v`, hsarr "
        "takes at most a quarter of that limit.",
        2 * window_ >> 20, std::strerror(errno)));
  }
  mock::confine_to(api::to_word(blank_), 2 * window_);
}

Translator::~Translator() {
  mock::confine_to();
  munmap(blank_, 2 * window_);
}

void Translator::add_handle(Type type, Word recorded, Word live) {
  const std::lock_guard guard(mutex_);
  handles_[key_of(type, recorded)] = live;
}

void Translator::add_range(Word recorded, Word live, uint64_t size) {
  const std::lock_guard guard(mutex_);
  if (size == 0 || recorded + size < recorded) return;
  // Whatever began within it is gone.
  while (const auto* earlier = ranges_.at_or_before(recorded + size - 1)) {
    if (earlier->base < recorded) break;
    ranges_.erase(earlier->base);
  }
  ranges_.insert(recorded, size, live);
}

void Translator::add_lock(Word recorded_host, Word recorded_range) {
  const std::lock_guard guard(mutex_);
  locks_.add(recorded_host, recorded_range);
}

void Translator::remove_range(Word recorded) {
  const std::lock_guard guard(mutex_);
  ranges_.erase(recorded);
}

void Translator::remove_lock(Word recorded_host) {
  const std::lock_guard guard(mutex_);
  for (const Word range : locks_.unlock(recorded_host)) {
    if (range != recorded_host) ranges_.erase(range);
  }
}

void Translator::add_ipc_handle(std::string_view recorded, std::string_view live) {
  const std::lock_guard guard(mutex_);
  ipc_handles_[std::string(recorded)] = live;
}

char* Translator::allocated(Word recorded, uint64_t size) const {
  const std::lock_guard guard(mutex_);
  const auto* range = ranges_.at_or_before(recorded);
  if (!range) return nullptr;
  const uint64_t offset = recorded - range->base;
  const bool fits = offset <= range->size && size <= range->size - offset;
  return fits ? api::from_word<char*>(range->value + offset) : nullptr;
}

std::optional<Word> Translator::word(Type type, Word recorded) const {
  const Category category = api::info(type).category;
  if (type == Type::file) return -1;
  if (recorded == 0) return 0;
  if (category == Category::address) {
    const char* live = allocated(recorded, 1);
    return live ? api::to_word(live) : api::to_word(blank_) + recorded % window_;
  }
  if (category != Category::handle && category != Category::opaque) return recorded;
  const std::lock_guard guard(mutex_);
  // An opaque word may be an agent, as an SVM attribute's value is.
  const auto found =
      handles_.find(key_of(category == Category::opaque ? Type::agent : type, recorded));
  if (found != handles_.end()) return found->second;
  constexpr Word kSmallestPointer = 4096;
  if (category == Category::opaque) return recorded < kSmallestPointer ? recorded : 0;
  return std::nullopt;
}

bool Translator::elements(Type type, std::span<char> bytes) const {
  if (type == Type::packet) type = api::packet_layout({bytes.data(), bytes.size()});
  if (type == Type::ipc_handle) {
    const std::lock_guard guard(mutex_);
    const auto found = ipc_handles_.find(std::string_view(bytes.data(), bytes.size()));
    if (found != ipc_handles_.end()) found->second.copy(bytes.data(), bytes.size());
    return found != ipc_handles_.end();
  }
  const api::TypeInfo& info = api::info(type);
  if (info.size < sizeof(Word)) return true;
  bool is_whole = true;
  for (; bytes.size() >= info.size; bytes = bytes.subspan(info.size)) {
    for (const api::Field& field : info.fields) {
      is_whole &=
          elements(field.type,
                   bytes.subspan(field.offset, size_t{api::info(field.type).size} * field.count));
    }
    if (!info.fields.empty()) continue;
    const std::optional<Word> live = word(type, api::load<Word>({bytes.data(), sizeof(Word)}));
    api::bytes_of(live.value_or(0)).copy(bytes.data(), sizeof(Word));
    is_whole &= live.has_value();
  }
  return is_whole;
}

void Translator::pointers(std::span<char> bytes) const {
  for (; bytes.size() >= sizeof(Word); bytes = bytes.subspan(sizeof(Word))) {
    if (const char* live = allocated(api::load<Word>({bytes.data(), sizeof(Word)}), 0)) {
      api::bytes_of(live).copy(bytes.data(), sizeof(Word));
    }
  }
}

}  // namespace hsarr::replayer
