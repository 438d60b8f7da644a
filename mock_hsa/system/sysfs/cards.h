// GPUs as the graphics side of the driver shows them, to libdrm, rocm-smi and amd-smi.
//
// A card says what it is, and measures nothing: there is no file or request for a temperature, a
// load or the memory in use, so tools report those as unsupported. libdrm itself runs unchanged
// over these answers, so its handles are real, whichever copy a tool loads.
#pragma once

#include <libdrm/amdgpu_drm.h>

#include <optional>
#include <span>

#include "mock_hsa/system/sysfs/file_tree.h"

namespace hsarr::sysfs {

struct PciAddress {
  uint32_t domain;
  uint32_t bus_device_function;
};

struct Card {
  unsigned render_minor = 0;
  std::optional<PciAddress> address;
  uint64_t unique_id = 0;  // 0 if it has none
  std::string product;
  uint64_t memory_bytes = 0;
  uint64_t host_memory_bytes = 0;
  drm_amdgpu_info_device chip{};
};

void add_cards(FileTree& tree, std::span<const Card> cards);

// Answers an ioctl to a render node with 0 or an errno.
int render_request(std::span<const Card> cards, unsigned minor, uint32_t request, void* argument);

// The file `amdgpu.ids`, in which libdrm looks up product names.
std::string product_names(std::span<const Card> cards);

}  // namespace hsarr::sysfs
