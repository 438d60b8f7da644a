// Images and samplers. Pixels move by kernels that the stand-in does not run, so this judges
// statuses, capabilities and sizes.
#include <array>

#include "tests/conformance/runtime.h"
#include "tests/support/headers.h"

namespace hsarr::conformance {
namespace {

using Images = Runtime;

constexpr auto kReadWrite = HSA_ACCESS_PERMISSION_RW;
constexpr auto kLinear = HSA_EXT_IMAGE_DATA_LAYOUT_LINEAR;
constexpr hsa_ext_image_format_t kRgba8{HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_INT8,
                                        HSA_EXT_IMAGE_CHANNEL_ORDER_RGBA};
constexpr hsa_ext_image_descriptor_t kSquare{HSA_EXT_IMAGE_GEOMETRY_2D, 64, 64, 0, 0, kRgba8};

TEST_F(Images, CapabilitiesOfEveryFormat) {
  for (int geometry = 0; geometry <= HSA_EXT_IMAGE_GEOMETRY_2DADEPTH; ++geometry) {
    const auto shape = static_cast<hsa_ext_image_geometry_t>(geometry);
    for (uint32_t order = 0; order <= HSA_EXT_IMAGE_CHANNEL_ORDER_DEPTH_STENCIL; ++order) {
      std::string by_type;
      for (uint32_t type = 0; type <= HSA_EXT_IMAGE_CHANNEL_TYPE_FLOAT; ++type) {
        const hsa_ext_image_format_t format{type, order};
        uint32_t opaque = 0;
        uint32_t linear = 0;
        EXPECT_OK(hsa_ext_image_get_capability(gpu, shape, &format, &opaque));
        EXPECT_OK(hsa_ext_image_get_capability_with_layout(gpu, shape, &format, kLinear, &linear));
        EXPECT_EQ(linear, opaque);
        by_type += std::to_string(opaque) + " ";
      }
      AGREE_ON("geometry " + std::to_string(geometry) + " order " + std::to_string(order), by_type);
    }
  }
  uint32_t mask = 0;
  AGREE(hsa_ext_image_get_capability({}, kSquare.geometry, &kRgba8, &mask));
  AGREE(hsa_ext_image_get_capability(gpu, unknown<hsa_ext_image_geometry_t>(), &kRgba8, &mask));
  AGREE(hsa_ext_image_get_capability(gpu, kSquare.geometry, nullptr, &mask));
  AGREE(hsa_ext_image_get_capability_with_layout(gpu, kSquare.geometry, &kRgba8,
                                                 HSA_EXT_IMAGE_DATA_LAYOUT_OPAQUE, &mask));
}

TEST_F(Images, Sizes) {
  const auto opaque = [&](hsa_ext_image_descriptor_t image) {
    hsa_ext_image_data_info_t info{};
    const hsa_status_t status = hsa_ext_image_data_get_info(gpu, &image, kReadWrite, &info);
    return std::tuple(status, info.size, info.alignment);
  };
  const auto linear = [&](hsa_ext_image_descriptor_t image, size_t row_pitch) {
    hsa_ext_image_data_info_t info{};
    const hsa_status_t status = hsa_ext_image_data_get_info_with_layout(
        gpu, &image, kReadWrite, kLinear, row_pitch, 0, &info);
    return std::tuple(status, info.size, info.alignment);
  };
  AGREE(linear(kSquare, 0));
  AGREE(linear(kSquare, 512));
  if (!HSARR_ROCR_ASSERTS) AGREE(linear(kSquare, 260));
  AGREE(linear({HSA_EXT_IMAGE_GEOMETRY_3D, 64, 4, 3, 0, kRgba8}, 0));
  AGREE(opaque({HSA_EXT_IMAGE_GEOMETRY_1DB, 100, 0, 0, 0, kRgba8}));
  AGREE(opaque({HSA_EXT_IMAGE_GEOMETRY_2D, 1 << 20, 64, 0, 0, kRgba8}));
  AGREE(opaque({HSA_EXT_IMAGE_GEOMETRY_2D,
                64,
                64,
                0,
                0,
                {HSA_EXT_IMAGE_CHANNEL_TYPE_FLOAT, HSA_EXT_IMAGE_CHANNEL_ORDER_RGBX}}));
  AGREE_EXCEPT("image-tiling", opaque({HSA_EXT_IMAGE_GEOMETRY_2D, 100, 100, 0, 0, kRgba8}));
  hsa_ext_image_data_info_t info{};
  AGREE(hsa_ext_image_data_get_info(gpu, nullptr, kReadWrite, &info));
  AGREE(hsa_ext_image_data_get_info({}, &kSquare, kReadWrite, &info));
  AGREE(hsa_ext_image_data_get_info(gpu, &kSquare, unknown<hsa_access_permission_t>(), &info));
}

TEST_F(Images, TheLifeOfAnImage) {
  char* storage = allocate(gpu_pool, 4 << 20);
  char* pixels = allocate(host_pool, 64 * 64 * 4);
  hsa_ext_image_t first{};
  hsa_ext_image_t second{};
  AGREE(hsa_ext_image_create(gpu, &kSquare, nullptr, kReadWrite, &first));
  AGREE(hsa_ext_image_create({}, &kSquare, storage, kReadWrite, &first));
  AGREE(hsa_ext_image_create_with_layout(gpu, &kSquare, storage, kReadWrite,
                                         HSA_EXT_IMAGE_DATA_LAYOUT_OPAQUE, 0, 0, &first));
  AGREE(hsa_amd_image_create(gpu, &kSquare, nullptr, nullptr, kReadWrite, &first));
  ASSERT_OK(hsa_ext_image_create(gpu, &kSquare, storage, kReadWrite, &first));
  ASSERT_OK(hsa_ext_image_create_with_layout(gpu, &kSquare, storage + (2 << 20), kReadWrite,
                                             kLinear, 0, 0, &second));

  const hsa_ext_image_region_t all{{0, 0, 0}, {64, 64, 1}};
  const std::array<float, 4> colour{0, 0.5, 1, 1};
  EXPECT_OK(hsa_ext_image_import(gpu, pixels, 256, 0, first, &all));
  EXPECT_OK(hsa_ext_image_clear(gpu, first, colour.data(), &all));
  EXPECT_OK(hsa_ext_image_copy(gpu, first, &all.offset, second, &all.offset, &all.range));
  EXPECT_OK(hsa_ext_image_export(gpu, second, pixels, 256, 0, &all));
  AGREE(hsa_ext_image_import(gpu, nullptr, 256, 0, first, &all));
  AGREE(hsa_ext_image_import({}, pixels, 256, 0, first, &all));
  AGREE(hsa_ext_image_clear(gpu, {}, colour.data(), &all));
  AGREE(hsa_ext_image_copy(gpu, first, &all.offset, second, &all.offset, nullptr));
  AGREE(hsa_ext_image_export(gpu, second, pixels, 256, 0, nullptr));
  AGREE(hsa_ext_image_destroy({}, first));
  AGREE(hsa_ext_image_destroy(gpu, {}));
  EXPECT_OK(hsa_ext_image_destroy(gpu, first));
  EXPECT_OK(hsa_ext_image_destroy(gpu, second));
}

TEST_F(Images, Samplers) {
  hsa_ext_sampler_descriptor_t wanted{HSA_EXT_SAMPLER_COORDINATE_MODE_NORMALIZED,
                                      HSA_EXT_SAMPLER_FILTER_MODE_LINEAR,
                                      HSA_EXT_SAMPLER_ADDRESSING_MODE_REPEAT};
  hsa_ext_sampler_t sampler{};
  AGREE(hsa_ext_sampler_create({}, &wanted, &sampler));
  AGREE(hsa_ext_sampler_create(gpu, nullptr, &sampler));
  ASSERT_OK(hsa_ext_sampler_create(gpu, &wanted, &sampler));
  AGREE(hsa_ext_sampler_destroy({}, sampler));
  AGREE(hsa_ext_sampler_destroy(gpu, {}));
  EXPECT_OK(hsa_ext_sampler_destroy(gpu, sampler));
#if HSARR_HEADERS >= 64
  const hsa_ext_sampler_descriptor_v2_t by_axis{
      wanted.coordinate_mode,
      wanted.filter_mode,
      {HSA_EXT_SAMPLER_ADDRESSING_MODE_REPEAT, HSA_EXT_SAMPLER_ADDRESSING_MODE_CLAMP_TO_EDGE}};
  AGREE(hsa_ext_sampler_create_v2({}, &by_axis, &sampler));
  AGREE(hsa_ext_sampler_create_v2(gpu, nullptr, &sampler));
  ASSERT_OK(hsa_ext_sampler_create_v2(gpu, &by_axis, &sampler));
  EXPECT_OK(hsa_ext_sampler_destroy(gpu, sampler));
#endif
}

}  // namespace
}  // namespace hsarr::conformance
