#include "mock_hsa/images/formats.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace hsarr::mock {
namespace {

#define ORDER(name) HSA_EXT_IMAGE_CHANNEL_ORDER_##name
#define TYPE(name) HSA_EXT_IMAGE_CHANNEL_TYPE_##name

template <class... Types>
constexpr uint32_t set_of(Types... types) {
  return ((1U << types) | ...);
}

constexpr uint32_t kIntegers =
    set_of(TYPE(SIGNED_INT8), TYPE(SIGNED_INT16), TYPE(SIGNED_INT32), TYPE(UNSIGNED_INT8),
           TYPE(UNSIGNED_INT16), TYPE(UNSIGNED_INT32));
constexpr uint32_t kReals = set_of(TYPE(SNORM_INT8), TYPE(SNORM_INT16), TYPE(UNORM_INT8),
                                   TYPE(UNORM_INT16), TYPE(HALF_FLOAT), TYPE(FLOAT));
constexpr uint32_t kOneByte =
    set_of(TYPE(SNORM_INT8), TYPE(UNORM_INT8), TYPE(SIGNED_INT8), TYPE(UNSIGNED_INT8));
constexpr uint32_t kFourBytes = set_of(TYPE(SIGNED_INT32), TYPE(UNSIGNED_INT32), TYPE(FLOAT));
constexpr uint32_t kPacked =
    set_of(TYPE(UNORM_SHORT_555), TYPE(UNORM_SHORT_565), TYPE(UNORM_SHORT_101010));

constexpr uint32_t kRead = HSA_EXT_IMAGE_CAPABILITY_READ_ONLY;
constexpr uint32_t kReadOrWrite = kRead | HSA_EXT_IMAGE_CAPABILITY_WRITE_ONLY;
constexpr uint32_t kAll = kReadOrWrite | HSA_EXT_IMAGE_CAPABILITY_READ_WRITE;

struct Order {
  uint32_t order;
  std::string_view channels;  // as they lie in memory
  uint32_t types;
  uint32_t capability = kAll;
};

constexpr Order kOrders[] = {
    {ORDER(A), "a", kIntegers | kReals},
    {ORDER(R), "r", kIntegers | kReals},
    {ORDER(RG), "rg", kIntegers | kReals},
    {ORDER(RA), "ra", kIntegers | kReals},
    {ORDER(RGB), "bgr", kPacked},
    {ORDER(RGBA), "rgba", kIntegers | kReals},
    {ORDER(BGRA), "bgra", kOneByte},
    {ORDER(ARGB), "argb", kOneByte},
    {ORDER(SRGBA), "rgba", set_of(TYPE(UNORM_INT8)), kRead},
    {ORDER(INTENSITY), "r", kReals},
    {ORDER(LUMINANCE), "r", kReals},
    {ORDER(DEPTH), "r", set_of(TYPE(UNORM_INT16), TYPE(FLOAT)), kReadOrWrite},
};

bool has_type(const hsa_ext_image_format_t& format, uint32_t types) {
  return format.channel_type < 32 && (types >> format.channel_type & 1) != 0;
}

const Order* order_of(const hsa_ext_image_format_t& format) {
  for (const Order& order : kOrders) {
    if (order.order == format.channel_order && has_type(format, order.types)) return &order;
  }
  return nullptr;
}

unsigned channel_bits(const hsa_ext_image_format_t& format, char channel) {
  if (format.channel_type == TYPE(UNORM_SHORT_101010)) return 10;
  if (format.channel_type == TYPE(UNORM_SHORT_565) && channel == 'g') return 6;
  if (has_type(format, kPacked)) return 5;
  if (has_type(format, kOneByte)) return 8;
  return has_type(format, kFourBytes) ? 32 : 16;
}

float to_srgb(float linear) {
  return linear < 0.0031308F ? 12.92F * linear : 1.055F * std::pow(linear, 1 / 2.4F) - 0.055F;
}

int64_t normalised(float value, float lowest, uint32_t scale) {
  return std::isnan(value)
             ? 0
             : std::lrint(std::clamp(value, lowest, 1.0F) * static_cast<float>(scale));
}

uint16_t to_half(float value) {
  if (std::isnan(value)) return 0x7e00;
  const uint16_t sign = std::signbit(value) ? 0x8000 : 0;
  const float magnitude = std::min(std::fabs(value), 65536.0F);  // which rounds to infinity
  const int exponent = std::max(std::ilogb(magnitude), -14);
  // A significand that rounds up carries into the exponent.
  return sign | (((exponent + 14) << 10) + std::lrint(std::ldexp(magnitude, 10 - exponent)));
}

int64_t encode_channel(uint32_t type, unsigned bits, uint32_t raw) {
  const auto real = std::bit_cast<float>(raw);
  const auto highest = static_cast<uint32_t>((uint64_t{1} << bits) - 1);
  const int64_t highest_signed = highest / 2;
  switch (type) {
    case TYPE(SNORM_INT8):
    case TYPE(SNORM_INT16):
      return normalised(real, -1, highest / 2);
    case TYPE(SIGNED_INT8):
    case TYPE(SIGNED_INT16):
    case TYPE(SIGNED_INT32):
      return std::clamp<int64_t>(static_cast<int32_t>(raw), -highest_signed - 1, highest_signed);
    case TYPE(UNSIGNED_INT8):
    case TYPE(UNSIGNED_INT16):
    case TYPE(UNSIGNED_INT32):
    case TYPE(FLOAT):
      return std::min(raw, highest);
    case TYPE(HALF_FLOAT):
      return to_half(real);
    default:
      return normalised(real, 0, highest);
  }
}

}  // namespace

uint32_t image_capability(const hsa_ext_image_format_t& format, hsa_ext_image_geometry_t geometry) {
  const Order* order = order_of(format);
  if (order == nullptr) return 0;
  switch (geometry) {
    case HSA_EXT_IMAGE_GEOMETRY_1DB:
      if (order->order == ORDER(SRGBA) ||
          has_type(format, set_of(TYPE(UNORM_SHORT_555), TYPE(UNORM_SHORT_565)))) {
        return 0;
      }
      return order->capability;
    case HSA_EXT_IMAGE_GEOMETRY_2DDEPTH:
    case HSA_EXT_IMAGE_GEOMETRY_2DADEPTH:
      return order->order == ORDER(DEPTH) ? order->capability : 0;
    default:
      return geometry < HSA_EXT_IMAGE_GEOMETRY_1DB ? order->capability : 0;
  }
}

size_t element_size(const hsa_ext_image_format_t& format) {
  size_t bits = 0;
  for (const char channel : order_of(format)->channels) bits += channel_bits(format, channel);
  return (bits + 7) / 8;
}

std::string encode_colour(const hsa_ext_image_format_t& format, const void* colour) {
  std::string element(element_size(format), '\0');
  size_t position = 0;
  for (const char channel : order_of(format)->channels) {
    uint32_t raw = 0;
    const size_t index = std::string_view("rgba").find(channel);
    std::memcpy(&raw, static_cast<const char*>(colour) + index * sizeof raw, sizeof raw);
    if (format.channel_order == ORDER(SRGBA) && channel != 'a') {
      raw = std::bit_cast<uint32_t>(to_srgb(std::bit_cast<float>(raw)));
    }
    const unsigned bits = channel_bits(format, channel);
    const auto value = static_cast<uint64_t>(encode_channel(format.channel_type, bits, raw));
    for (unsigned bit = 0; bit < bits; ++bit, ++position) {
      char& byte = element[position / 8];
      byte = static_cast<char>(byte | (value >> bit & 1) << position % 8);
    }
  }
  return element;
}

uint8_t srgb_from_linear(uint8_t linear) {
  return normalised(to_srgb(static_cast<float>(linear) / 255), 0, 255);
}

uint8_t linear_from_srgb(uint8_t srgb) {
  const float value = static_cast<float>(srgb) / 255;
  return normalised(value <= 0.04045F ? value / 12.92F : std::pow((value + 0.055F) / 1.055F, 2.4F),
                    0, 255);
}

}  // namespace hsarr::mock
