// Images. The program provides their memory, and the simulator lays every one out row by row.
//
// An opaque layout has no padding, so that it fits in whatever a GPU's tiled layout would need, and
// hence in memory whose size came from a log.
#pragma once

#include "mock_hsa/memory/transfer.h"

namespace hsarr::mock {

// An object whose handle points at a descriptor for the hardware, which runtimes copy. Here that is
// a page of zeros.
struct Described : Object {
  explicit Described(AddressSpace& space) : space_(space) {}
  ~Described() override { space_.release(as<void*>()); }

 private:
  AddressSpace& space_;
};

struct Image : Described {
  static constexpr ObjectKind kKind{api::Type::image, "image", HSA_STATUS_ERROR_INVALID_ARGUMENT};
  using Described::Described;

  struct Part {
    Rows rows;
    Box extent;
    size_t element;
  };
  // Ignores the dimensions that the image lacks. Refuses a region that reaches outside it.
  Part part(hsa_ext_image_region_t region) const;

  hsa_agent_t agent{};
  hsa_ext_image_geometry_t geometry = HSA_EXT_IMAGE_GEOMETRY_1D;
  hsa_ext_image_format_t format{};
  Part whole{};  // an array's layers are its last dimension
};

}  // namespace hsarr::mock
