// A map from handles to small values, which the hot path reads without a lock.
//
// Nodes are reused, and freed only with the map, so a reader can never be left holding a dead one.
// Finding a handle while another thread erases that same handle is the program's own race.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <utility>

namespace hsarr {

template <class Value>
class HandleMap {
 public:
  HandleMap() = default;
  ~HandleMap() {
    for (std::atomic<Node*>& bucket : buckets_) {
      for (Node* node = bucket; node;) delete std::exchange(node, node->next);
    }
  }

  // A value-initialised Value if the handle is absent.
  Value find(uint64_t handle) const {
    const Node* node = node_of(handle, handle);
    return node ? node->value.load(std::memory_order_acquire) : Value{};
  }

  void set(uint64_t handle, Value value) {
    Node* node = node_of(handle, handle);
    while (!node) node = claim(handle);
    node->value.store(value, std::memory_order_release);
  }

  void erase(uint64_t handle) {
    if (Node* node = node_of(handle, handle)) {
      node->value = Value{};
      node->handle = kFree;
    }
  }

 private:
  static constexpr uint64_t kFree = UINT64_MAX;
  static constexpr int kBucketBits = 10;

  struct Node {
    std::atomic<uint64_t> handle;
    std::atomic<Value> value;
    Node* next;
  };

  static size_t bucket_of(uint64_t handle) {
    return handle * 0x9e3779b97f4a7c15 >> (64 - kBucketBits);
  }

  Node* node_of(uint64_t in_bucket_of, uint64_t handle) const {
    Node* node = buckets_[bucket_of(in_bucket_of)].load(std::memory_order_acquire);
    while (node && node->handle.load(std::memory_order_acquire) != handle) node = node->next;
    return node;
  }

  // Null if another thread took the free node first.
  Node* claim(uint64_t handle) {
    if (Node* unused = node_of(handle, kFree)) {
      uint64_t expected = kFree;
      return unused->handle.compare_exchange_strong(expected, handle) ? unused : nullptr;
    }
    std::atomic<Node*>& head = buckets_[bucket_of(handle)];
    auto* node = new Node{handle, Value{}, head.load()};
    while (!head.compare_exchange_weak(node->next, node)) {
    }
    return node;
  }

  std::array<std::atomic<Node*>, 1 << kBucketBits> buckets_{};
};

}  // namespace hsarr
