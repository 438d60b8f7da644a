// Holds the releases' data to real headers: the build's, or those in the folder HSA_HEADERS.
#include <gmock/gmock.h>
#include <hsarr/api/slots.h>

#include <filesystem>
#include <map>

#include "core/model/batch_copy.h"
#include "tests/support/process.h"

namespace hsarr::api {
namespace {

using test::Words;

// Read as text, so that one build can check any release's.
class RealHeaders : public testing::Test {
 protected:
  RealHeaders() {
    const char* chosen = std::getenv("HSA_HEADERS");
    for (const auto& file : std::filesystem::directory_iterator(chosen ? chosen : HSA_HEADERS)) {
      if (file.path().extension() == ".h") text_ += test::read_file(file.path());
    }
    release = release_with(number("HSA_API_TABLE_MAJOR_VERSION"),
                           sizeof(ApiTableVersion) + slots("AmdExtTable").size() * sizeof(void*));
  }

  uint32_t number(const std::string& macro) const {
    const size_t at = text_.find("#define " + macro + " ");
    if (at == std::string::npos) throw std::runtime_error("the headers lack " + macro);
    return std::stoul(text_.substr(at + macro.size() + 9, 80), nullptr, 0);
  }

  Words slots(const std::string& table) const {
    const size_t start = text_.find("struct " + table + " {");
    if (start == std::string::npos) return {};
    const std::string body = text_.substr(start, text_.find("};", start) - start);
    Words names;
    for (size_t end = 0; (end = body.find("_fn;", end + 1)) != std::string::npos;) {
      const size_t begin = body.find_last_of(" *\t\n", end) + 1;
      names.push_back(body.substr(begin, end - begin));
    }
    return names;
  }

  Release release{};

 private:
  std::string text_;
};

Words slots_in_our_data(Release release, Table table) {
  std::map<size_t, std::string> by_slot;
  for (const Function function : served_functions()) {
    const std::optional<size_t> slot = slot_of(release, function);
    if (slot && info(function).table == table) by_slot[*slot] = info(function).name;
  }
  Words names;
  for (const auto& [slot, name] : by_slot) names.push_back(name);
  return names;
}

TEST_F(RealHeaders, HaveTheSlotsOfTheirRelease) {
  for (const auto& [table, name] : {std::pair{Table::core, "CoreApiTable"},
                                    {Table::amd, "AmdExtTable"},
                                    {Table::finalizer, "FinalizerExtTable"},
                                    {Table::image, "ImageExtTable"},
                                    {Table::tools, "ToolsApiTable"},
                                    {Table::pc_sampling, "PcSamplingExtTable"}}) {
    EXPECT_EQ(slots(name), slots_in_our_data(release, table))
        << name << " of " << title_of(release);
  }
}

TEST_F(RealHeaders, HaveTheVersionsOfTheirRelease) {
  const ReleaseInfo& ours = info(release);
  SCOPED_TRACE(title_of(release));
  EXPECT_EQ(number("HSA_API_TABLE_MAJOR_VERSION"), ours.root_major);
  EXPECT_EQ(number("HSA_API_TABLE_STEP_VERSION"), ours.root_step);
  for (const std::string table : {"CORE", "AMD_EXT", "FINALIZER", "IMAGE"}) {
    EXPECT_EQ(number("HSA_" + table + "_API_TABLE_MAJOR_VERSION"), ours.table_major) << table;
  }
  EXPECT_EQ(number("HSA_CORE_API_TABLE_STEP_VERSION"), 0U);
  EXPECT_EQ(number("HSA_AMD_EXT_API_TABLE_STEP_VERSION"), ours.amd_step);
  EXPECT_EQ(number("HSA_IMAGE_API_TABLE_STEP_VERSION"), ours.image_step);
  // A row that several releases share has the last one's.
  const uint32_t minor = number("HSA_AMD_INTERFACE_VERSION_MINOR");
  EXPECT_TRUE(minor == ours.interface_minor ||
              (minor < ours.interface_minor && ours.first != ours.last))
      << minor;
}

TEST(Releases, GiveEveryFunctionOfTheCatalogItsOwnSlot) {
  size_t slots = 0;
  for (size_t table = 0; table < static_cast<size_t>(Table::callback); ++table) {
    slots += slots_in_our_data(Release::next, static_cast<Table>(table)).size();
  }
  EXPECT_EQ(slots, served_functions().size());
  LoaderTable loader{};
  EXPECT_EQ(find_slot(&loader, sizeof loader, Function::hsa_ven_amd_loader_iterate_executables),
            reinterpret_cast<void**>(&loader.hsa_ven_amd_loader_iterate_executables));
}

TEST(Releases, AreNamedWithOrWithoutAPatchLevel) {
  EXPECT_EQ(parse_release("6.3"), Release::rocm6_3);
  EXPECT_EQ(parse_release(" 6.1.2\r"), Release::rocm6_1);
  EXPECT_EQ(title_of(parse_release("5.3.3")), "ROCm 5.2 to 5.4");
  EXPECT_EQ(parse_release("NEXT"), Release::next);
  for (const char* bad : {"", "6", "63", "6.30", "5.1", "5.8", "6.3.x", "0.0", "99.0"}) {
    EXPECT_THAT([&] { parse_release(bad); },
                testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("5.7, 6.0, ")))
        << bad;
  }
}

TEST(Releases, ShareALayoutUnlessASlotMovedOrTheMajorVersionRose) {
  EXPECT_FALSE(share_a_layout(Release::rocm5_2, Release::rocm5_5));
  EXPECT_FALSE(share_a_layout(Release::rocm5_5, Release::rocm5_7));
  EXPECT_FALSE(share_a_layout(Release::rocm5_7, Release::rocm6_0));
  EXPECT_TRUE(share_a_layout(Release::rocm7_2, Release::rocm6_1));
}

TEST(Releases, OfRocm5AreToldApartByTheSizeOfTheAmdTable) {
  struct {
    ApiTableVersion version;
    void* slots[60];
  } amd{};
  HsaApiTableContainer tables;
  tables.root.version.major_id = 1;
  tables.root.amd_ext_ = reinterpret_cast<AmdExtTable*>(&amd);
  for (const auto& [count, release, slot] : {std::tuple{48U, Release::rocm5_2, 47},
                                             {51U, Release::rocm5_5, 50},
                                             {55U, Release::rocm5_7, 52}}) {
    amd.version = {1, static_cast<uint32_t>(sizeof amd.version + count * sizeof(void*))};
    EXPECT_EQ(release_of(tables.root), release);
    EXPECT_EQ(find_slot(tables.root, Function::hsa_amd_queue_cu_get_mask), &amd.slots[slot]);
  }
}

#define SAME_PLACE(Ours, our_field, Theirs, their_field) \
  static_assert(offsetof(Ours, our_field) == offsetof(Theirs, their_field))
SAME_PLACE(newer::PointerInfo, global_flags, hsa_amd_pointer_info_t, global_flags);
#if HSA_AMD_INTERFACE_VERSION_MINOR >= 13
SAME_PLACE(newer::PointerInfo, registered, hsa_amd_pointer_info_t, registered);
#endif
#if HSA_AMD_INTERFACE_VERSION_MINOR >= 31
SAME_PLACE(newer::QueueDescription, queue, hsa_amd_queue_create_desc_t, queue);
SAME_PLACE(newer::QueueDescription, compute.cu_mask_count, hsa_amd_queue_create_desc_t,
           engine.compute.cu_mask_count);
SAME_PLACE(newer::QueueDescription, reserved, hsa_amd_queue_create_desc_t, reserved);
SAME_PLACE(model::CopyOperation, destination, hsa_amd_memory_copy_op_t, dst);
SAME_PLACE(model::CopyOperation, size, hsa_amd_memory_copy_op_t, size);
SAME_PLACE(model::CopyOperation, wait.mask, hsa_amd_memory_copy_op_t, wait.mask);
SAME_PLACE(model::CopyOperation, signal.value, hsa_amd_memory_copy_op_t, signal.data);
#endif

}  // namespace
}  // namespace hsarr::api
