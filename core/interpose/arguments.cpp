#include "core/interpose/arguments.h"

#include <algorithm>

namespace hsarr::interpose {
namespace {

using api::Extent;
using api::Param;

// Longer than any status text, ISA name or build version of ROCr's.
constexpr size_t kLongestText = 384;
// Counts past this are a program's mistake, and the runtime's to refuse.
constexpr size_t kMostElements = 1 << 17;
constexpr size_t kLargestSelfSized = 256;

// The parameters of hsa_amd_pointer_info.
constexpr size_t kInfo = 1;
constexpr size_t kAllocator = 2;
constexpr size_t kAccessorCount = 3;
constexpr size_t kAccessorList = 4;

bool is_image_limit(const api::AttributeInfo& attribute) {
  return attribute.domain == api::Domain::agent &&
         attribute.number >= HSA_EXT_AGENT_INFO_IMAGE_1D_MAX_ELEMENTS &&
         attribute.number <= HSA_EXT_AGENT_INFO_IMAGE_ARRAY_MAX_LAYERS;
}

}  // namespace

void RuntimeFacts::open(const FunctionTable& unpatched) {
  unpatched_ = unpatched;
  unpatched_.add_loader();
  objects_ = unpatched_.machine_objects();
  gpus_.clear();
  agent_count_ = 0;
  for (const model::NamedObject& object : objects_) {
    if (object.type != api::Type::agent) continue;
    ++agent_count_;
    if (object.name.starts_with("gpu")) gpus_.push_back(object.handle);
  }
}

bool RuntimeFacts::is_gpu(Word agent) const {
  return std::find(gpus_.begin(), gpus_.end(), agent) != gpus_.end();
}

// For the extents that are a number of elements.
std::optional<size_t> Arguments::element_bytes(const Param& param) const {
  uint64_t count = 0;
  switch (param.extent) {
    case Extent::one:
    case Extent::one_if_true:
      count = 1;
      break;
    case Extent::counted:
      count = args_[param.related];
      break;
    case Extent::bit_counted:
      count = args_[param.related] / 32;
      break;
    case Extent::counted_by_pointer:
      count = args_[param.related] != 0 ? *pointer<size_t>(param.related) : 0;
      break;
    case Extent::group_sized:
      count = facts_.signal_group_sizes.find(args_[param.related]);
      break;
    default:
      return std::nullopt;
  }
  if (count > kMostElements) return std::nullopt;
  return count * api::info(param.type).size;
}

std::optional<std::string_view> Arguments::input(size_t param) const {
  const Param& described = info_.params()[param];
  if (!described.is_input() || args_[param] == 0) return std::nullopt;
  if (described.extent == Extent::text) return pointer<char>(param);
  const std::optional<size_t> size = element_bytes(described);
  if (!size) return std::nullopt;
  return std::string_view(pointer<char>(param), *size);
}

std::optional<size_t> Arguments::output_bound(size_t param) const {
  const Param& described = info_.params()[param];
  if (!described.is_output() || args_[param] == 0) return std::nullopt;
  switch (described.extent) {
    case Extent::attribute:
      return attribute_bound(param);
    case Extent::text_pointer:
      return kLongestText;
    case Extent::self_sized:
      return std::min<size_t>(*pointer<uint32_t>(param), kLargestSelfSized);
    case Extent::accessor_count:
      return sizeof(uint32_t);
    case Extent::accessor_list:
      return facts_.agent_count() * sizeof(hsa_agent_t);
    default:
      return element_bytes(described);
  }
}

std::optional<std::string_view> Arguments::output(size_t param, size_t bound) const {
  const Param& described = info_.params()[param];
  const std::string_view whole(pointer<char>(param), bound);
  switch (described.extent) {
    case Extent::attribute:
      return attribute_value(param, bound);
    case Extent::text_pointer:
      return *pointer<const char*>(param) ? *pointer<const char*>(param) : "";
    case Extent::self_sized:
      return whole.substr(0, *pointer<uint32_t>(param));
    case Extent::one_if_true:
      return *pointer<bool>(described.related) ? std::optional(whole) : std::nullopt;
    case Extent::accessor_count:
      return lists_accessors() ? std::optional(whole) : std::nullopt;
    case Extent::accessor_list:
      if (!lists_accessors()) return std::nullopt;
      return std::string_view(*pointer<const char*>(param),
                              *pointer<uint32_t>(kAccessorCount) * sizeof(hsa_agent_t));
    default:
      return whole;
  }
}

bool Arguments::lists_accessors() const {
  const hsa_amd_pointer_info_t& found = *pointer<hsa_amd_pointer_info_t>(kInfo);
  return args_[kAllocator] != 0 && args_[kAccessorCount] != 0 && args_[kAccessorList] != 0 &&
         found.size > offsetof(hsa_amd_pointer_info_t, type) &&
         found.type != HSA_EXT_POINTER_TYPE_UNKNOWN;
}

std::optional<size_t> Arguments::attribute_bound(size_t param) const {
  const size_t asked = info_.params()[param].related;
  const api::AttributeInfo* attribute = api::find_attribute(info_.domain, args_[asked]);
  if (!attribute) return std::nullopt;
  switch (attribute->shape) {
    case api::Shape::elements:
      return attribute->size();
    case api::Shape::padded_text:
      return attribute->count;
    case api::Shape::terminated_text:
    case api::Shape::pointed_text:
      return kLongestText;
    case api::Shape::counted_text:
      break;
  }
  uint32_t length = 0;
  facts_.unpatched()(function_, args_[0], attribute->count, &length);
  return length;
}

std::string_view Arguments::attribute_value(size_t param, size_t bound) const {
  const size_t asked = info_.params()[param].related;
  const api::AttributeInfo& attribute = *api::find_attribute(info_.domain, args_[asked]);
  // A GPU without images gives a single 0, whatever the limit's dimensions.
  if (is_image_limit(attribute) && *pointer<uint32_t>(param) == 0 && facts_.is_gpu(args_[0])) {
    return {pointer<char>(param), sizeof(uint32_t)};
  }
  return api::read_attribute(attribute, pointer<char>(param), bound);
}

}  // namespace hsarr::interpose
