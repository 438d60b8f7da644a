#include <hsarr/api/hsa.h>
#include <hsarr/api/types.h>

#include <array>

namespace hsarr::api {
namespace {

using enum Type;

#define HSARR_SCALAR(...)
#define HSARR_HANDLE(...)
#define HSARR_ENUM(name, bytes, prefix, ...) \
  constexpr Enumerator name##_enumerators[] = {__VA_ARGS__};
#define HSARR_STRUCT(name, bytes, ...) constexpr Field name##_fields[] = {__VA_ARGS__};
#include <hsarr/api/types.def>
#undef HSARR_SCALAR
#undef HSARR_HANDLE
#undef HSARR_ENUM
#undef HSARR_STRUCT

constexpr TypeInfo kTypes[] = {
#define HSARR_SCALAR(name, bytes, category) {#name, bytes, Category::category},
#define HSARR_HANDLE(name) {#name, sizeof(Word), Category::handle},
#define HSARR_ENUM(name, bytes, prefix, ...) \
  {#name, bytes, Category::enumeration, prefix, name##_enumerators},
#define HSARR_STRUCT(name, bytes, ...) {#name, bytes, Category::structure, {}, {}, name##_fields},
#include <hsarr/api/types.def>
};

}  // namespace

const TypeInfo& info(Type type) { return kTypes[static_cast<size_t>(type)]; }

std::optional<Type> find_type(std::string_view name) {
  for (const TypeInfo& type : kTypes) {
    if (type.name == name) return static_cast<Type>(&type - kTypes);
  }
  return std::nullopt;
}

Type packet_layout(std::string_view packet) {
  const auto [type, fences, vendor_format] = load<std::array<uint8_t, 3>>(packet);
  switch (type) {
    case HSA_PACKET_TYPE_KERNEL_DISPATCH:
      return dispatch_packet;
    case HSA_PACKET_TYPE_BARRIER_AND:
    case HSA_PACKET_TYPE_BARRIER_OR:
      return barrier_packet;
    case HSA_PACKET_TYPE_VENDOR_SPECIFIC:
      return vendor_format == HSA_AMD_PACKET_TYPE_BARRIER_VALUE ? barrier_value_packet
                                                                : Type::packet;
    default:
      return Type::packet;
  }
}

}  // namespace hsarr::api
