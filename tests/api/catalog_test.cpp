#include <gmock/gmock.h>
#include <hsarr/api/thunks.h>

namespace hsarr::api {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Optional;

struct CType {
  size_t size = 0;
  bool is_pointer = false;
  size_t pointee_size = 0;
  bool is_writable = false;
};

template <class T>
CType describe() {
  using Pointee = std::remove_pointer_t<T>;
  if constexpr (std::is_void_v<T>) {
    return {};
  } else if constexpr (std::is_pointer_v<T> && std::is_object_v<Pointee> &&
                       !std::is_same_v<T, hsa_ext_module_t>) {
    return {sizeof(void*), true, sizeof(Pointee), !std::is_const_v<Pointee>};
  } else {
    return {sizeof(T), std::is_pointer_v<T>, 0, !std::is_const_v<Pointee>};
  }
}

void expect_agreement(const Param& param, const CType& type) {
  SCOPED_TRACE(param.name);
  const size_t size = info(param.type).size;
  if (param.extent == Extent::value || param.extent == Extent::code_file) {
    EXPECT_EQ(std::min(type.size, sizeof(Word)), size);
    return;
  }
  EXPECT_TRUE(type.is_pointer);
  EXPECT_TRUE(type.is_writable || !param.is_output());
  const bool has_element_size = param.extent <= Extent::group_sized && type.pointee_size > 1;
  EXPECT_TRUE(!has_element_size || type.pointee_size == size) << type.pointee_size;
}

template <class Result, class... Args>
void expect_agreement(Function function, Result (*)(Args...)) {
  SCOPED_TRACE(info(function).name);
  const std::vector<CType> types{describe<Args>()...};
  EXPECT_EQ(describe<Result>().size, info(info(function).result).size);
  ASSERT_EQ(types.size(), info(function).params().size());
  for (size_t i = 0; i < types.size(); ++i) expect_agreement(info(function).params()[i], types[i]);
}

TEST(Catalog, ParametersAgreeWithTheHeadersTypes) {
#define HSARR_SLOT(name, ...) \
  expect_agreement(Function::name, static_cast<Signature<Function::name>*>(nullptr));
#define HSARR_CALLBACK HSARR_SLOT
#define HSARR_NEWER(name, ...) \
  expect_agreement(Function::name, static_cast<newer::SignatureOf<Function::name>::Type*>(nullptr));
#include <hsarr/api/callbacks.def>
#include <hsarr/api/newer.def>
#include <hsarr/api/slots.def>
}

TEST(Catalog, FindsEveryAttributeByNumber) {
  for (size_t i = 0; i < kFunctionCount; ++i) {
    for (const AttributeInfo& attribute : attributes(info(static_cast<Function>(i)).domain)) {
      EXPECT_EQ(find_attribute(attribute.domain, attribute.number), &attribute) << attribute.name;
    }
  }
  EXPECT_EQ(find_attribute(Domain::agent, HSA_AMD_AGENT_INFO_UUID)->name,
            "HSA_AMD_AGENT_INFO_UUID");
  EXPECT_EQ(find_attribute(Domain::agent, 0x7777), nullptr);
}

std::vector<Word> packed;
Word remember(Function function, Word* args) {
  packed.assign(args, args + info(function).params().size());
  return -5;
}

TEST(Thunks, CarryArgumentsAndResultsBothWays) {
  const Function cas = Function::hsa_signal_cas_relaxed;
  const Word args[] = {0x1000, static_cast<Word>(-1), 7};
  EXPECT_EQ(static_cast<int64_t>(invoke(cas, thunk_for<remember>(cas), args)), -5);
  EXPECT_THAT(packed, ElementsAre(0x1000, UINT64_MAX, 7));
}

TEST(Layout, SlotsPastTheStatedSizeAreNotFound) {
  HsaApiTableContainer tables;
  tables.core.version.minor_id = offsetof(CoreApiTable, hsa_system_get_info_fn);
  EXPECT_EQ(find_slot(tables.root, Function::hsa_shut_down),
            reinterpret_cast<void**>(&tables.core.hsa_shut_down_fn));
  EXPECT_EQ(find_slot(tables.root, Function::hsa_system_get_info), nullptr);
  tables.root.version.minor_id = offsetof(HsaApiTable, image_ext_);
  EXPECT_EQ(find_slot(tables.root, Function::hsa_ext_image_create), nullptr);
  EXPECT_EQ(layout_mismatch(tables.root), std::nullopt);
}

TEST(Layout, AnotherMajorVersionIsAMismatch) {
  HsaApiTableContainer tables;
  tables.amd_ext.version.major_id = 9;
  EXPECT_THAT(layout_mismatch(tables.root), Optional(HasSubstr("AMD extension table")));
  tables.root.version.major_id = 9;
  EXPECT_THAT(layout_mismatch(tables.root), Optional(HasSubstr("API table has major version 9")));
}

}  // namespace
}  // namespace hsarr::api
