// libdrm itself runs unchanged over these answers. Its handles are therefore real, whichever copy
// a tool loads, and a function that needs more than this fails as it would on an older kernel.
#include <fmt/core.h>
#include <libdrm/amdgpu_drm.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "core/machine/numbers.h"
#include "mock_hsa/system/devices.h"

namespace hsarr::system {
namespace {

std::string_view product_of(const Node& node) {
  return node.gpu->attributes.text(HSA_AMD_AGENT_INFO_PRODUCT_NAME);
}

// Products that share a chip differ in their PCI revision, so each name gets a number.
uint32_t pci_revision(const Tree& tree, const Node& node) {
  const auto first = std::find_if(tree.nodes().begin(), tree.nodes().end(), [&](const Node& other) {
    return other.gpu && product_of(other) == product_of(node);
  });
  return first->render_minor - kFirstRenderMinor;
}

int version(drm_version& answer) {
  const auto give = [](std::string_view text, char* buffer, __kernel_size_t& length) {
    if (buffer) text.copy(buffer, length);
    length = text.size();
  };
  answer.version_major = 3;
  answer.version_minor = 57;
  answer.version_patchlevel = 0;
  give("amdgpu", answer.name, answer.name_len);
  give("20150101", answer.date, answer.date_len);
  give("AMD GPU", answer.desc, answer.desc_len);
  return 0;
}

drm_amdgpu_info_device device_info(const Tree& tree, const Node& node) {
  const auto number = [&](uint32_t attribute) {
    return node.gpu->attributes.get<uint64_t>(attribute);
  };
  drm_amdgpu_info_device info{};
  info.device_id = number(HSA_AMD_AGENT_INFO_CHIP_ID);
  info.chip_rev = number(HSA_AMD_AGENT_INFO_ASIC_REVISION);
  info.pci_rev = pci_revision(tree, node);
  info.family = number(HSA_AMD_AGENT_INFO_ASIC_FAMILY_ID);
  info.num_shader_engines = number(HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES);
  info.num_shader_arrays_per_engine = number(HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE);
  info.cu_active_number = number(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT);
  info.wave_front_size = number(HSA_AGENT_INFO_WAVEFRONT_SIZE);
  info.vram_bit_width = number(HSA_AMD_AGENT_INFO_MEMORY_WIDTH);
  // In kHz.
  info.gpu_counter_freq = number(HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY) / 1000;
  info.max_engine_clock = number(HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY) * 1000;
  info.max_memory_clock = number(HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY) * 1000;
  info.ids_flags =
      number(HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES) & kApuProperty ? AMDGPU_IDS_FLAGS_FUSION : 0;
  info.virtual_address_offset = 2 << 20;
  info.virtual_address_max = uint64_t{1} << 47;
  info.virtual_address_alignment = info.gart_page_size = 4096;
  return info;
}

int query(const Tree& tree, const Node& node, const drm_amdgpu_info& request) {
  const auto give = [&](const auto& answer) {
    if (request.return_pointer == 0) return EINVAL;
    api::bytes_of(answer).copy(api::from_word<char*>(request.return_pointer), request.return_size);
    return 0;
  };
  switch (request.query) {
    case AMDGPU_INFO_ACCEL_WORKING:
      return give(uint32_t{1});
    case AMDGPU_INFO_DEV_INFO:
      return give(device_info(tree, node));
    case AMDGPU_INFO_VRAM_GTT:
      return give(drm_amdgpu_info_vram_gtt{memory_of(*node.gpu), memory_of(*node.gpu),
                                           memory_of(tree.machine().agents[0])});
    case AMDGPU_INFO_READ_MMR_REG:
      // libdrm does not open a device without reading its tiling registers.
      return give(std::array<uint32_t, 128>{});
    default:
      return EINVAL;
  }
}

}  // namespace

int render_request(const Tree& tree, unsigned minor, uint32_t request, void* argument) {
  if (request != DRM_IOCTL_VERSION && request != DRM_IOCTL_AMDGPU_INFO) return EINVAL;
  if (!argument) return EFAULT;
  if (request == DRM_IOCTL_VERSION) return version(*static_cast<drm_version*>(argument));
  for (const Node& node : tree.nodes()) {
    if (node.render_minor == minor)
      return query(tree, node, *static_cast<drm_amdgpu_info*>(argument));
  }
  return ENODEV;
}

std::string product_names(const Tree& tree) {
  std::string table = "1.0.0\n";
  for (const Node& node : tree.nodes()) {
    if (!node.gpu) continue;
    // The second is what newer releases of libdrm call a chip that they do not know.
    const std::string_view name =
        product_of(node).empty() ? "AMD Radeon Graphics" : product_of(node);
    table += fmt::format("{:04X},\t{:02X},\t{}\n",
                         node.gpu->attributes.get<uint32_t>(HSA_AMD_AGENT_INFO_CHIP_ID),
                         pci_revision(tree, node), name);
  }
  return table;
}

}  // namespace hsarr::system
