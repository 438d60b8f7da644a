#include "mock_hsa/runtime/objects.h"

#include <fmt/format.h>

#include <algorithm>

#include "mock_hsa/runtime/address_space.h"
#include "mock_hsa/runtime/misuse.h"

namespace hsarr::mock {
namespace {

// Fresh handles look like the heap addresses that ROCr's are, but nothing is mapped there.
constexpr api::Word kFirstHandle = 0x4800'0000'0000;
constexpr api::Word kHandleSpacing = 64;
constexpr size_t kRememberedDead = 16384;

std::string_view call_name(api::Function function) {
  return function == api::Function::count ? "the runtime" : api::info(function).name;
}

}  // namespace

std::string Object::Identity::name() const {
  return given_name.empty() ? model::numbered_name(kind->noun, number) : given_name;
}

void Objects::renumber(Object& object) {
  object.identity_.number = counter_.next_number(object.identity_.kind->noun);
}

Object& Objects::add(const ObjectKind& kind, std::unique_ptr<Object> object, Birth birth) {
  Object::Identity& identity = object->identity_;
  identity.kind = &kind;
  identity.handle = birth.handle ? birth.handle : kFirstHandle + kHandleSpacing * fresh_handles_++;
  identity.size = birth.size;
  identity.number = birth.name.empty() ? counter_.next_number(kind.noun) : 0;
  identity.serial = ++serial_;
  identity.given_name = std::move(birth.name);
  identity.internal = birth.internal;
  identity.made_by = current_call;
  Entry& entry = entries_[{&kind, identity.handle}];
  entry.object = std::move(object);
  if (api::belongs_to_machine(kind.type))
    of_machine_[{&kind, identity.handle}] = entry.object.get();
  return *entry.object;
}

Object* Objects::find(const ObjectKind& kind, api::Word handle) const {
  if (api::belongs_to_machine(kind.type)) {
    const auto found = of_machine_.find({&kind, handle});
    return found == of_machine_.end() ? nullptr : found->second;
  }
  const auto found = entries_.find({&kind, handle});
  return found == entries_.end() ? nullptr : found->second.object.get();
}

void Objects::refuse_handle(const ObjectKind& kind, api::Word handle) const {
  if (handle == 0) refuse(kind.if_invalid, fmt::format("the {} is null", kind.noun));
  if (entries_.contains({&kind, handle})) {
    throw Refusal{kind.if_invalid, "use of " + describe(kind.type, handle),
                  Misuse::Kind::use_after_destroy, kind.rocr_checks};
  }
  // ROCr reads a magic number through the handle, which works if anything readable is there.
  const auto other = std::find_if(entries_.begin(), entries_.end(), [&](const auto& entry) {
    return entry.first.second == handle && entry.second.object;
  });
  const bool confused = other != entries_.end();
  uint64_t magic = 0;
  throw Refusal{kind.if_invalid,
                confused ? fmt::format("{} is no {}", other->second.object->name(), kind.noun)
                         : fmt::format("{:#x} is no {} of this runtime", handle, kind.noun),
                Misuse::Kind::wild_handle,
                confused || try_read(handle, &magic, sizeof magic) ||
                    (kind.rocr_checks && kind.type != api::Type::signal)};
}

std::vector<Object*> Objects::living(const ObjectKind* kind) const {
  std::vector<Object*> objects;
  for (const auto& [key, entry] : entries_) {
    if (entry.object && (!kind || key.first == kind)) objects.push_back(entry.object.get());
  }
  std::sort(objects.begin(), objects.end(), [](const Object* first, const Object* second) {
    return first->identity_.serial < second->identity_.serial;
  });
  return objects;
}

void Objects::destroy(Object& object) {
  const Key key{object.identity_.kind, object.handle()};
  Entry& entry = entries_.at(key);
  entry.remains = object.identity_;
  entry.destroyed_by = current_call;
  if (api::belongs_to_machine(key.first->type)) of_machine_.erase(key);
  graves_.emplace_back(key, entry.remains.serial);
  entry.object.reset();  // its destructor may destroy others

  if (graves_.size() > kRememberedDead) {
    const auto oldest = entries_.find(graves_.front().first);
    if (oldest != entries_.end() && oldest->second.identity().serial == graves_.front().second) {
      entries_.erase(oldest);
    }
    graves_.pop_front();
  }
}

void Objects::destroy_all() {
  std::vector<Key> keys;
  for (const Object* object : living(nullptr)) {
    keys.emplace_back(object->identity_.kind, object->handle());
  }
  for (; !keys.empty(); keys.pop_back()) {
    if (Object* object = find(*keys.back().first, keys.back().second)) destroy(*object);
  }
}

void Objects::clear() {
  destroy_all();
  *this = {};
}

// Prefers the living, and then the newest.
const Objects::Entry* Objects::search(api::Type type, api::Word handle) const {
  const auto rank = [](const Entry& entry) {
    return std::pair(entry.object != nullptr, entry.identity().serial);
  };
  const Entry* best = nullptr;
  for (const auto& [key, entry] : entries_) {
    const bool within = type == api::Type::address && handle - key.second < entry.identity().size;
    const bool matches = within || (key.first->type == type && key.second == handle);
    if (matches && (!best || rank(entry) > rank(*best))) best = &entry;
  }
  return best;
}

std::string Objects::name_of(api::Type type, api::Word handle) const {
  const Entry* entry = search(type, handle);
  if (!entry) return {};
  return model::name_within(entry->identity().name(), handle - entry->identity().handle);
}

std::string Objects::describe(api::Type type, api::Word handle) const {
  const Entry* entry = search(type, handle);
  if (!entry) return fmt::format("{:#x}", handle);
  if (entry->object) return name_of(type, handle);
  return fmt::format("{}, which {} made and {} destroyed", name_of(type, handle),
                     call_name(entry->remains.made_by), call_name(entry->destroyed_by));
}

std::vector<std::string> Objects::leaks() const {
  std::vector<std::string> lines;
  for (const Object* object : living(nullptr)) {
    if (object->identity_.internal) continue;
    lines.push_back(
        fmt::format("{}, made by {}", object->name(), call_name(object->identity_.made_by)));
  }
  return lines;
}

}  // namespace hsarr::mock
