// Everything that has a handle, with its stable name and the calls that made and destroyed it.
//
// A handle is looked up, never dereferenced, so a stale or wild one becomes a report and not a
// crash. Names count by kind from 1, and fresh handles count too, so both repeat in every run.
#pragma once

#include <hsarr/api/catalog.h>
#include <hsarr/api/hsa.h>

#include <deque>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/model/object_names.h"

namespace hsarr::mock {

// Each class of object has one, as `static constexpr ObjectKind kKind`.
struct ObjectKind {
  api::Type type;           // Type::address for memory
  std::string_view noun;    // of its names, as core/model/object_names.h has it
  hsa_status_t if_invalid;  // what ROCr returns for a bad handle
  // Whether ROCr reliably notices a stale or wild handle. If not, using one ends the process.
  bool rocr_checks = false;
};

class Object {
 public:
  Object() = default;
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  // Runs with the lock held, also when the runtime closes: newest first, and before the parts go.
  virtual ~Object() = default;

  // These are valid once the object has been added.
  api::Word handle() const { return identity_.handle; }
  template <class Handle>
  Handle as() const {
    return api::from_word<Handle>(handle());
  }
  std::string name() const { return identity_.name(); }

 private:
  friend class Objects;
  struct Identity {
    const ObjectKind* kind = nullptr;
    api::Word handle = 0;
    uint64_t size = 0;
    uint64_t number = 0;
    uint64_t serial = 0;  // among objects of every kind
    std::string given_name;
    bool internal = false;
    api::Function made_by = api::Function::count;

    std::string name() const;
  };
  Identity identity_;
};

// The optional facts about a new object: `{.handle = address, .size = bytes}`.
struct Birth {
  api::Word handle = 0;   // by default a fresh one. No living object of the kind may have it.
  uint64_t size = 0;      // of memory at `handle`, so that addresses within it have names
  std::string name;       // by default the kind's next: `alloc#3`
  bool internal = false;  // belongs to the runtime or to another object, so is never a leak
};

class Objects {
 public:
  template <class T>
  T& add(std::unique_ptr<T> object, Birth birth = {}) {
    return static_cast<T&>(add(T::kKind, std::move(object), std::move(birth)));
  }

  // `handle` is an HSA handle struct, a pointer or a word. Null unless the object lives.
  template <class T, class Handle>
  T* find(const Handle& handle) const {
    return static_cast<T*>(find(T::kKind, api::to_word(handle)));
  }

  // Refuses the call unless the object lives, saying what became of it.
  template <class T, class Handle>
  T& get(const Handle& handle) const {
    if (T* object = find<T>(handle)) return *object;
    refuse_handle(T::kKind, api::to_word(handle));
  }
  [[noreturn]] void refuse_handle(const ObjectKind& kind, api::Word handle) const;

  // The living objects of one kind, oldest first. This looks at every object.
  template <class T>
  std::vector<T*> all() const {
    std::vector<T*> objects;
    for (Object* object : living(&T::kKind)) objects.push_back(static_cast<T*>(object));
    return objects;
  }

  // For a call that hands out an object again. In a log that is a creation, with the next name.
  void renumber(Object& object);

  // Deletes the object, and remembers its name and the call in progress.
  void destroy(Object& object);
  void destroy_all();
  // Forgets the dead too, and starts the names again.
  void clear();

  // For messages, and slow. The name is empty if unknown. A description is never empty, and adds
  // the fate of a dead object: `signal#3, which X made and Y destroyed`.
  std::string name_of(api::Type type, api::Word handle) const;
  std::string describe(api::Type type, api::Word handle) const;

  std::vector<std::string> leaks() const;

 private:
  using Key = std::pair<const ObjectKind*, api::Word>;
  struct Hash {
    size_t operator()(const Key& key) const { return key.second; }
  };
  struct Entry {
    std::unique_ptr<Object> object;  // null once destroyed
    Object::Identity remains;
    api::Function destroyed_by = api::Function::count;

    const Object::Identity& identity() const { return object ? object->identity_ : remains; }
  };

  Object& add(const ObjectKind& kind, std::unique_ptr<Object> object, Birth birth);
  Object* find(const ObjectKind& kind, api::Word handle) const;
  std::vector<Object*> living(const ObjectKind* kind) const;
  const Entry* search(api::Type type, api::Word handle) const;

  std::unordered_map<Key, Entry, Hash> entries_;
  // These stand still while the runtime is open, so a signal handler can look them up.
  std::unordered_map<Key, Object*, Hash> of_machine_;
  std::deque<std::pair<Key, uint64_t>> graves_;  // with serials, oldest first
  model::NameCounter counter_;
  uint64_t serial_ = 0;
  uint64_t fresh_handles_ = 0;
};

}  // namespace hsarr::mock
