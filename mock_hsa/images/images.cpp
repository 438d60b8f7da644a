#include "mock_hsa/images/images.h"

#include <algorithm>

#include "mock_hsa/images/formats.h"
#include "mock_hsa/runtime/simulated.h"

namespace hsarr::mock {
namespace {

// Of an image's data, and of each row in a linear layout.
constexpr size_t kAlignment = 256;

// Not constexpr: they are outside the range of hsa_status_t, which a newer Clang refuses.
const auto kBadFormat = static_cast<hsa_status_t>(HSA_EXT_STATUS_ERROR_IMAGE_FORMAT_UNSUPPORTED);
const auto kBadSize = static_cast<hsa_status_t>(HSA_EXT_STATUS_ERROR_IMAGE_SIZE_UNSUPPORTED);
const auto kBadPitch = static_cast<hsa_status_t>(HSA_EXT_STATUS_ERROR_IMAGE_PITCH_UNSUPPORTED);

struct Sampler : Described {
  static constexpr ObjectKind kKind{api::Type::sampler, "sampler",
                                    HSA_STATUS_ERROR_INVALID_ARGUMENT};
  using Described::Described;
};

struct Geometry {
  uint32_t limits;      // the agent's attribute
  unsigned dimensions;  // of one layer
  bool layered;
};

// By hsa_ext_image_geometry_t.
constexpr Geometry kGeometries[] = {
    {HSA_EXT_AGENT_INFO_IMAGE_1D_MAX_ELEMENTS, 1, false},
    {HSA_EXT_AGENT_INFO_IMAGE_2D_MAX_ELEMENTS, 2, false},
    {HSA_EXT_AGENT_INFO_IMAGE_3D_MAX_ELEMENTS, 3, false},
    {HSA_EXT_AGENT_INFO_IMAGE_1DA_MAX_ELEMENTS, 1, true},
    {HSA_EXT_AGENT_INFO_IMAGE_2DA_MAX_ELEMENTS, 2, true},
    {HSA_EXT_AGENT_INFO_IMAGE_1DB_MAX_ELEMENTS, 1, false},
    {HSA_EXT_AGENT_INFO_IMAGE_2DDEPTH_MAX_ELEMENTS, 2, false},
    {HSA_EXT_AGENT_INFO_IMAGE_2DADEPTH_MAX_ELEMENTS, 2, true},
};

struct Pitches {
  size_t row;
  size_t slice;
};
using Layout = std::optional<Pitches>;  // none if it is opaque

void require_linear(hsa_ext_image_data_layout_t layout) {
  require(api::to_word(layout) == HSA_EXT_IMAGE_DATA_LAYOUT_LINEAR, "the layout is not linear");
}

// Where ROCr only asks that there be an agent.
void require_agent(hsa_agent_t agent) {
  require(agent.handle != 0, "the agent is null", HSA_STATUS_ERROR_INVALID_AGENT);
}

// Programs probe for what is supported, so the failures here are no misuse.
hsa_status_t lay_out(const Agent& agent, const hsa_ext_image_descriptor_t& descriptor,
                     const Layout& layout, Image::Part& whole) {
  if (!agent.is_gpu() || image_capability(descriptor.format, descriptor.geometry) == 0) {
    return kBadFormat;
  }
  const Geometry& geometry = kGeometries[descriptor.geometry];
  const auto limits = agent.attribute<std::array<uint32_t, 3>>(geometry.limits);
  const auto layers = agent.attribute<uint32_t>(HSA_EXT_AGENT_INFO_IMAGE_ARRAY_MAX_LAYERS);
  std::array sizes{descriptor.width, descriptor.height, descriptor.depth};
  for (unsigned axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] > std::max(limits[axis], 1U)) return kBadSize;
    sizes[axis] = std::max<size_t>(sizes[axis], 1);
  }
  if (descriptor.array_size > (geometry.layered ? layers : 1)) return kBadSize;
  if (geometry.layered) sizes[geometry.dimensions] = std::max<size_t>(descriptor.array_size, 1);

  whole.element = element_size(descriptor.format);
  whole.extent = {sizes[0] * whole.element, sizes[1], sizes[2]};
  Rows& rows = whole.rows;
  rows.row_pitch = layout && layout->row != 0 ? layout->row : whole.extent.width;
  rows.slice_pitch = rows.row_pitch * whole.extent.height;
  if (!layout) return HSA_STATUS_SUCCESS;
  if (rows.row_pitch % kAlignment != 0 || rows.row_pitch < whole.extent.width ||
      rows.row_pitch > UINT32_MAX) {
    return HSA_STATUS_ERROR;
  }
  const size_t layer = geometry.dimensions == 1 ? rows.row_pitch : rows.slice_pitch;
  return layout->slice == 0 || layout->slice == layer ? HSA_STATUS_SUCCESS : kBadPitch;
}

hsa_status_t get_data_info(hsa_agent_t agent, const hsa_ext_image_descriptor_t* descriptor,
                           hsa_access_permission_t access, const Layout& layout,
                           hsa_ext_image_data_info_t* info) {
  const Locked runtime;
  require_agent(agent);
  require(descriptor && info, "a pointer is null");
  require(is_permission(access), "there is no such permission");
  *info = {};
  Image::Part whole{};
  const hsa_status_t status =
      lay_out(runtime->objects.get<Agent>(agent), *descriptor, layout, whole);
  if (status == HSA_STATUS_SUCCESS) {
    *info = {round_up(whole.rows.slice_pitch * whole.extent.depth, kAlignment), kAlignment};
  }
  return status;
}

template <class T>
T* add_described(Runtime& runtime) {
  void* page = runtime.address_space.allocate(kPageSize);
  if (!page) return nullptr;
  return &runtime.objects.add(std::make_unique<T>(runtime.address_space),
                              {.handle = address_of(page)});
}

hsa_status_t create(hsa_agent_t agent, const hsa_ext_image_descriptor_t* descriptor,
                    const void* data, const Layout& layout, hsa_ext_image_t* handle) {
  const Locked runtime;
  require_agent(agent);
  require(descriptor && data && handle, "a pointer is null");
  *handle = {};
  Image::Part whole{.rows = {runtime->part<Memory>().host_address(address_of(data))}};
  const hsa_status_t status =
      lay_out(runtime->objects.get<Agent>(agent), *descriptor, layout, whole);
  if (status != HSA_STATUS_SUCCESS) return status;
  require(address_of(data) % kAlignment == 0, "the data is not aligned");
  auto* image = add_described<Image>(*runtime);
  if (!image) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  image->agent = agent;
  image->geometry = descriptor->geometry;
  image->format = descriptor->format;
  image->whole = whole;
  *handle = image->as<hsa_ext_image_t>();
  return HSA_STATUS_SUCCESS;
}

template <class T, class Handle>
hsa_status_t destroy(hsa_agent_t agent, Handle handle) {
  const Locked runtime;
  require_agent(agent);
  runtime->objects.destroy(runtime->objects.get<T>(handle));
  return HSA_STATUS_SUCCESS;
}

hsa_status_t create_sampler(hsa_agent_t agent, const void* descriptor, hsa_ext_sampler_t* handle) {
  const Locked runtime;
  require_agent(agent);
  require(descriptor && handle, "a pointer is null");
  *handle = {};
  get_gpu(*runtime, agent);
  const auto* sampler = add_described<Sampler>(*runtime);
  if (!sampler) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  *handle = sampler->as<hsa_ext_sampler_t>();
  return HSA_STATUS_SUCCESS;
}

hsa_status_t status_of(bool moved) {
  return moved ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_INVALID_ALLOCATION;
}

// A pitch that is too small means no padding.
hsa_status_t exchange(hsa_agent_t agent, hsa_ext_image_t handle, const void* buffer,
                      Pitches pitches, const hsa_ext_image_region_t* region, bool import) {
  const Locked runtime;
  require_agent(agent);
  require(buffer && region, "a pointer is null");
  const auto& image = runtime->objects.get<Image>(handle);
  const Image::Part part = image.part(*region);
  if (image.geometry == HSA_EXT_IMAGE_GEOMETRY_1DA) {
    pitches.row = std::max(pitches.row, pitches.slice);
  }
  Rows rows{address_of(buffer), std::max(pitches.row, part.extent.width)};
  rows.slice_pitch = std::max(pitches.slice, rows.row_pitch * part.extent.height);
  const Mover mover{*runtime, nullptr, api::info(current_call).name};
  return status_of(import ? mover.copy(part.rows, rows, part.extent)
                          : mover.copy(rows, part.rows, part.extent));
}

// Applies `convert` to the colour channels of 8-bit RGBA.
void convert_colours(const Image::Part& part, uint8_t (*convert)(uint8_t)) {
  for (uint64_t row = 0; row < part.extent.height * part.extent.depth; ++row) {
    const Rows at = part.rows.from(0, row % part.extent.height, row / part.extent.height);
    auto* bytes = reinterpret_cast<uint8_t*>(at.address);
    for (uint64_t i = 0; i < part.extent.width; ++i) {
      if (i % 4 != 3) bytes[i] = convert(bytes[i]);
    }
  }
}

bool is_rgba8(const hsa_ext_image_format_t& format, hsa_ext_image_channel_order_t order) {
  return format.channel_order == order &&
         format.channel_type == HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_INT8;
}

}  // namespace

Image::Part Image::part(hsa_ext_image_region_t region) const {
  hsa_dim3_t& offset = region.offset;
  hsa_dim3_t& range = region.range;
  const unsigned axes = kGeometries[geometry].dimensions + (kGeometries[geometry].layered ? 1 : 0);
  if (axes < 2) std::tie(offset.y, range.y) = std::pair(0, 1);
  if (axes < 3) std::tie(offset.z, range.z) = std::pair(0, 1);
  require((uint64_t{offset.x} + range.x) * whole.element <= whole.extent.width &&
              uint64_t{offset.y} + range.y <= whole.extent.height &&
              uint64_t{offset.z} + range.z <= whole.extent.depth,
          "the region reaches outside the image");
  return {whole.rows.from(offset.x * whole.element, offset.y, offset.z),
          {range.x * whole.element, range.y, range.z},
          whole.element};
}

hsa_status_t simulated::hsa_ext_image_get_capability(hsa_agent_t agent,
                                                     hsa_ext_image_geometry_t geometry,
                                                     const hsa_ext_image_format_t* format,
                                                     uint32_t* mask) {
  const Locked runtime;
  const bool is_gpu = runtime->objects.get<Agent>(agent).is_gpu();
  require(format && mask, "a pointer is null");
  require(api::to_word(geometry) < std::size(kGeometries), "there is no such geometry");
  *mask = is_gpu ? image_capability(*format, geometry) : 0;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_ext_image_get_capability_with_layout(
    hsa_agent_t agent, hsa_ext_image_geometry_t geometry, const hsa_ext_image_format_t* format,
    hsa_ext_image_data_layout_t layout, uint32_t* mask) {
  require_linear(layout);
  return simulated::hsa_ext_image_get_capability(agent, geometry, format, mask);
}

hsa_status_t simulated::hsa_ext_image_data_get_info(hsa_agent_t agent,
                                                    const hsa_ext_image_descriptor_t* descriptor,
                                                    hsa_access_permission_t access,
                                                    hsa_ext_image_data_info_t* info) {
  return get_data_info(agent, descriptor, access, std::nullopt, info);
}

hsa_status_t simulated::hsa_ext_image_data_get_info_with_layout(
    hsa_agent_t agent, const hsa_ext_image_descriptor_t* descriptor, hsa_access_permission_t access,
    hsa_ext_image_data_layout_t layout, size_t row_pitch, size_t slice_pitch,
    hsa_ext_image_data_info_t* info) {
  require_linear(layout);
  return get_data_info(agent, descriptor, access, Pitches{row_pitch, slice_pitch}, info);
}

hsa_status_t simulated::hsa_ext_image_create(hsa_agent_t agent,
                                             const hsa_ext_image_descriptor_t* descriptor,
                                             const void* data, hsa_access_permission_t,
                                             hsa_ext_image_t* handle) {
  return create(agent, descriptor, data, std::nullopt, handle);
}

hsa_status_t simulated::hsa_ext_image_create_with_layout(
    hsa_agent_t agent, const hsa_ext_image_descriptor_t* descriptor, const void* data,
    hsa_access_permission_t, hsa_ext_image_data_layout_t layout, size_t row_pitch,
    size_t slice_pitch, hsa_ext_image_t* handle) {
  require_linear(layout);
  return create(agent, descriptor, data, Pitches{row_pitch, slice_pitch}, handle);
}

// Its layout comes from a graphics driver, and there is none.
hsa_status_t simulated::hsa_amd_image_create(hsa_agent_t agent,
                                             const hsa_ext_image_descriptor_t* descriptor,
                                             const hsa_amd_image_descriptor_t*, const void* data,
                                             hsa_access_permission_t, hsa_ext_image_t* handle) {
  require_open();
  require_agent(agent);
  require(descriptor && data && handle, "a pointer is null");
  require(address_of(data) % kAlignment == 0, "the data is not aligned",
          HSA_STATUS_ERROR_INVALID_ALLOCATION);
  return kBadFormat;
}

// The second version of the descriptor begins with the first.
hsa_status_t simulated::hsa_amd_image_create_v2(hsa_agent_t agent, const void* descriptor,
                                                const hsa_amd_image_descriptor_t* layout,
                                                const void* data, hsa_access_permission_t access,
                                                hsa_ext_image_t* handle) {
  return simulated::hsa_amd_image_create(agent,
                                         static_cast<const hsa_ext_image_descriptor_t*>(descriptor),
                                         layout, data, access, handle);
}

hsa_status_t simulated::hsa_ext_image_destroy(hsa_agent_t agent, hsa_ext_image_t handle) {
  return destroy<Image>(agent, handle);
}

hsa_status_t simulated::hsa_ext_image_import(hsa_agent_t agent, const void* buffer,
                                             size_t row_pitch, size_t slice_pitch,
                                             hsa_ext_image_t image,
                                             const hsa_ext_image_region_t* region) {
  return exchange(agent, image, buffer, {row_pitch, slice_pitch}, region, true);
}

hsa_status_t simulated::hsa_ext_image_export(hsa_agent_t agent, hsa_ext_image_t image, void* buffer,
                                             size_t row_pitch, size_t slice_pitch,
                                             const hsa_ext_image_region_t* region) {
  return exchange(agent, image, buffer, {row_pitch, slice_pitch}, region, false);
}

hsa_status_t simulated::hsa_ext_image_copy(hsa_agent_t agent, hsa_ext_image_t from_handle,
                                           const hsa_dim3_t* from_offset, hsa_ext_image_t to_handle,
                                           const hsa_dim3_t* to_offset, const hsa_dim3_t* range) {
  const Locked runtime;
  require_agent(agent);
  require(from_offset && to_offset && range, "a pointer is null");
  const auto& from = runtime->objects.get<Image>(from_handle);
  const auto& to = runtime->objects.get<Image>(to_handle);
  require(from.agent.handle == to.agent.handle, "the images belong to different agents");
  constexpr auto kLinear = HSA_EXT_IMAGE_CHANNEL_ORDER_RGBA;
  constexpr auto kSrgb = HSA_EXT_IMAGE_CHANNEL_ORDER_SRGBA;
  const bool encodes = is_rgba8(from.format, kLinear) && is_rgba8(to.format, kSrgb);
  const bool decodes = is_rgba8(from.format, kSrgb) && is_rgba8(to.format, kLinear);
  require(encodes || decodes || api::bytes_of(from.format) == api::bytes_of(to.format),
          "the images have different formats");
  const Image::Part source = from.part({*from_offset, *range});
  Image::Part target = to.part({*to_offset, *range});
  target.extent.height = std::min(target.extent.height, source.extent.height);
  target.extent.depth = std::min(target.extent.depth, source.extent.depth);
  const bool moved =
      Mover{*runtime, nullptr, "hsa_ext_image_copy"}.copy(target.rows, source.rows, target.extent);
  if (moved && (encodes || decodes)) {
    convert_colours(target, encodes ? srgb_from_linear : linear_from_srgb);
  }
  return status_of(moved);
}

hsa_status_t simulated::hsa_ext_image_clear(hsa_agent_t agent, hsa_ext_image_t handle,
                                            const void* colour,
                                            const hsa_ext_image_region_t* region) {
  const Locked runtime;
  require_agent(agent);
  require(colour && region, "a pointer is null");
  const auto& image = runtime->objects.get<Image>(handle);
  const Image::Part part = image.part(*region);
  const Mover mover{*runtime, nullptr, "hsa_ext_image_clear"};
  return status_of(mover.fill(part.rows, part.extent, encode_colour(image.format, colour)));
}

hsa_status_t simulated::hsa_ext_sampler_create(hsa_agent_t agent,
                                               const hsa_ext_sampler_descriptor_t* descriptor,
                                               hsa_ext_sampler_t* handle) {
  return create_sampler(agent, descriptor, handle);
}

hsa_status_t simulated::hsa_ext_sampler_create_v2(hsa_agent_t agent, const void* descriptor,
                                                  hsa_ext_sampler_t* handle) {
  return create_sampler(agent, descriptor, handle);
}

hsa_status_t simulated::hsa_ext_sampler_destroy(hsa_agent_t agent, hsa_ext_sampler_t handle) {
  return destroy<Sampler>(agent, handle);
}

}  // namespace hsarr::mock
