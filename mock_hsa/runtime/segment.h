// Pages that another process can map, by a name that fits in an IPC handle.
//
// A segment is System V shared memory that is marked for removal from its start. Linux then keeps
// it as the driver keeps a shared buffer: its name works for exactly as long as some process maps
// it, and nothing is left behind however the processes end. It uses no file descriptor.
#pragma once

#include <cstdint>
#include <memory>

namespace hsarr::mock {

class Segment {
 public:
  struct Name {
    int32_t id;
    uint32_t made_at;  // tells it from a later one with the same id
    uint64_t size;
  };

  // Both map it over what is at `address`, where it stays until something else is mapped there.
  // They return null if the system refuses.
  static std::unique_ptr<Segment> make(void* address, uint64_t size);
  static std::unique_ptr<Segment> attach(void* address, const Name& name);
  static bool exists(const Name& name);

  // Whether any living segment is known outside. If so, what this process waits for may still come.
  static bool any_is_shared();

  explicit Segment(const Name& name) : name_(name) {}
  ~Segment();
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;

  // The name, for another process.
  const Name& share();

 private:
  Name name_;
  bool is_shared_ = false;
};

}  // namespace hsarr::mock
