#include "mock_hsa/system/sysfs/cards.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <cstring>

namespace hsarr::sysfs {
namespace {

constexpr unsigned kAmdVendor = 0x1002;

// The stand-in is preloaded into every program, and so links no formatting library.
template <class... Numbers>
std::string printed(const char* format, Numbers... numbers) {
  char text[128];
  std::snprintf(text, sizeof text, format, numbers...);
  return text;
}

std::string name_of(const PciAddress& address) {
  const uint32_t place = address.bus_device_function;
  return printed("%04x:%02x:%02x.%x", address.domain, place >> 8 & 0xff, place >> 3 & 0x1f,
                 place & 7);
}

// Products that share a chip differ in their PCI revision, so each name gets a number.
uint32_t pci_revision(std::span<const Card> cards, const Card& card) {
  return std::find_if(cards.begin(), cards.end(),
                      [&](const Card& other) { return other.product == card.product; }) -
         cards.begin();
}

void add_pci_files(FileTree& tree, const std::string& folder, const Card& card) {
  tree.add_link(folder + "/subsystem", "/sys/bus/pci");
  tree.add_link(folder + "/driver", "/sys/bus/pci/drivers/amdgpu");
  tree.add_file(folder + "/uevent",
                printed("DRIVER=amdgpu\nPCI_ID=%04X:%04X\nPCI_SLOT_NAME=%s\n", kAmdVendor,
                        card.chip.device_id, folder.substr(folder.rfind('/') + 1).c_str()));
  tree.add_file(folder + "/vendor", printed("0x%04x\n", kAmdVendor));
  tree.add_file(folder + "/device", printed("0x%04x\n", card.chip.device_id));
  // libdrm needs both. In PCI, 0 means that there is no such number.
  tree.add_file(folder + "/subsystem_vendor", "0x0000\n");
  tree.add_file(folder + "/subsystem_device", "0x0000\n");
  tree.add_file(folder + "/mem_info_vram_total", std::to_string(card.memory_bytes) + '\n');
  if (!card.product.empty()) tree.add_file(folder + "/product_name", card.product + '\n');
  if (card.unique_id != 0) {
    tree.add_file(folder + "/unique_id", printed("%016" PRIx64 "\n", card.unique_id));
  }
}

void add_drm_node(FileTree& tree, const std::string& device, const std::string& name,
                  unsigned minor) {
  const std::string folder = device + "/drm/" + name;
  const std::string number = printed("%u:%u", kDrmMajor, minor);
  tree.add_link(folder + "/device", device);
  tree.add_file(folder + "/dev", number + '\n');
  tree.add_link("/sys/class/drm/" + name, folder);
  tree.add_link("/sys/dev/char/" + number, folder);
}

int give_version(drm_version& answer) {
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

int query(std::span<const Card> cards, const Card& card, const drm_amdgpu_info& request) {
  const auto give = [&](const auto& answer) {
    if (request.return_pointer == 0) return EINVAL;
    std::memcpy(reinterpret_cast<void*>(request.return_pointer), &answer,
                std::min<size_t>(sizeof answer, request.return_size));
    return 0;
  };
  switch (request.query) {
    case AMDGPU_INFO_ACCEL_WORKING:
      return give(uint32_t{1});
    case AMDGPU_INFO_DEV_INFO: {
      drm_amdgpu_info_device chip = card.chip;
      chip.pci_rev = pci_revision(cards, card);
      chip.virtual_address_offset = 2 << 20;
      chip.virtual_address_max = uint64_t{1} << 47;
      chip.virtual_address_alignment = chip.gart_page_size = 4096;
      return give(chip);
    }
    case AMDGPU_INFO_VRAM_GTT:
      return give(
          drm_amdgpu_info_vram_gtt{card.memory_bytes, card.memory_bytes, card.host_memory_bytes});
    case AMDGPU_INFO_READ_MMR_REG:
      // libdrm does not open a device without reading its tiling registers.
      return give(std::array<uint32_t, 128>{});
    default:
      return EINVAL;
  }
}

}  // namespace

void add_cards(FileTree& tree, std::span<const Card> cards) {
  for (const Card& card : cards) {
    const unsigned number = card.render_minor - kFirstRenderMinor;
    std::string device = std::string(kCardsFolder) + '/';
    if (card.address && !tree.find(device + name_of(*card.address))) {
      device += name_of(*card.address);
      add_pci_files(tree, device, card);
    } else {
      // As the driver names a partition, which has no PCI address of its own.
      device += printed("amdgpu_xcp_%u", number);
    }
    const std::string render_node = printed("renderD%u", card.render_minor);
    add_drm_node(tree, device, printed("card%u", number), number);
    add_drm_node(tree, device, render_node, card.render_minor);
    tree.add("/dev/dri/" + render_node, Entry::Kind::render_node).minor = card.render_minor;
  }
}

int render_request(std::span<const Card> cards, unsigned minor, uint32_t request, void* argument) {
  if (request != DRM_IOCTL_VERSION && request != DRM_IOCTL_AMDGPU_INFO) return EINVAL;
  if (!argument) return EFAULT;
  if (request == DRM_IOCTL_VERSION) return give_version(*static_cast<drm_version*>(argument));
  for (const Card& card : cards) {
    if (card.render_minor == minor) {
      return query(cards, card, *static_cast<drm_amdgpu_info*>(argument));
    }
  }
  return ENODEV;
}

std::string product_names(std::span<const Card> cards) {
  std::string table = "1.0.0\n";
  for (const Card& card : cards) {
    table += printed("%04X,\t%02X,\t", card.chip.device_id, pci_revision(cards, card));
    // The first is what newer releases of libdrm call a chip that they do not know.
    table += (card.product.empty() ? "AMD Radeon Graphics" : card.product) + '\n';
  }
  return table;
}

}  // namespace hsarr::sysfs
