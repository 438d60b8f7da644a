// The functions that came after ROCm 5.2, with types of our own, for headers that lack them.
//
// These are passed exactly as ROCm's are. An enumeration is a uint32_t, and a pointer to something
// that hsarr does not read is a pointer to void.
#pragma once

#include <hsarr/api/catalog.h>
#include <hsarr/api/hsa.h>

namespace hsarr::api::newer {

struct MemoryHandle {
  uint64_t handle;
};
struct FabricHandle {
  uint8_t bytes[16];
};
struct Semaphore {
  uint64_t handle;
};
struct FileHandle {
  alignas(uint64_t) int descriptor;
};

struct AccessDescription {
  hsa_access_permission_t permissions;
  hsa_agent_t agent_handle;
};

using QueueCallback = void(hsa_status_t, hsa_queue_t*, void*);

struct QueueDescription {
  static constexpr uint16_t kVersion = 1;
  enum class Engine : uint8_t { compute, sdma, aie };

  uint16_t version;
  uint16_t flags;
  Engine engine;
  uint8_t reserved_header[3];
  uint32_t queue_size_bytes;
  hsa_amd_queue_priority_t priority;
  QueueCallback* callback;
  void* callback_data;
  hsa_queue_t* queue;
  struct {
    const uint32_t* cu_mask;
    hsa_queue_type32_t type;
    uint32_t private_segment_size;
    uint32_t cu_mask_count;
    uint32_t reserved[3];
  } compute;  // other engines have other fields here
  uint32_t traffic_class;
  uint8_t reserved[20];
};

// hsa_amd_pointer_info_t, with the field that ROCm 7.2 put in its padding.
struct PointerInfo {
  uint32_t size;
  uint32_t type;
  void* agent_base;
  void* host_base;
  size_t bytes;
  void* user_data;
  hsa_agent_t owner;
  uint32_t global_flags;
  bool registered;
};

template <Function F>
struct SignatureOf {};
#define HSARR_NEWER(name, ...)         \
  template <>                          \
  struct SignatureOf<Function::name> { \
    using Type = __VA_ARGS__;          \
  };
#include <hsarr/api/newer.def>
#undef HSARR_NEWER

}  // namespace hsarr::api::newer
