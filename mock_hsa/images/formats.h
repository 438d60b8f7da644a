// Image formats: which of them AMD's GPUs support, and how a colour is stored in each.
#pragma once

#include <hsarr/api/hsa.h>

#include <string>

namespace hsarr::mock {

// A mask of hsa_ext_image_capability_t, which is zero for a format that is not supported.
uint32_t image_capability(const hsa_ext_image_format_t& format, hsa_ext_image_geometry_t geometry);

// The rest is for supported formats only.
size_t element_size(const hsa_ext_image_format_t& format);

// The bytes of one element. `colour` is red, green, blue and alpha (or one depth), as 32-bit
// integers for the integer types and as floats for the others.
std::string encode_colour(const hsa_ext_image_format_t& format, const void* colour);

// One 8-bit channel, from one colour space to the other.
uint8_t srgb_from_linear(uint8_t linear);
uint8_t linear_from_srgb(uint8_t srgb);

}  // namespace hsarr::mock
