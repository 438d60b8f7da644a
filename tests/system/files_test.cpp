// What a tool finds when it reads the driver's files in its own process.
#include <amdgpu.h>
#include <amdgpu_drm.h>
#include <dirent.h>
#include <fcntl.h>
#include <gmock/gmock.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <xf86drm.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

#include "core/machine/load.h"
#include "core/machine/numbers.h"
#include "mock_hsa/setup.h"
#include "tests/support/process.h"

namespace hsarr {
namespace {

namespace fs = std::filesystem;
using machine::load_machine;
using testing::ElementsAre;
using testing::IsSupersetOf;
using Properties = std::map<std::string, uint64_t>;

constexpr const char* kNodes = "/sys/class/kfd/kfd/topology/nodes";

void use(machine::Machine machine) {
  mock::use_machine(std::make_shared<machine::Machine>(std::move(machine)));
}

Properties properties_of(const std::string& folder) {
  std::ifstream file(fs::path(kNodes) / folder / "properties");
  Properties properties;
  std::string key;
  for (uint64_t value = 0; file >> key >> value;) properties[key] = value;
  return properties;
}

uint32_t gpu_id(int node) {
  return std::stoul(test::read_file(kNodes + ("/" + std::to_string(node)) + "/gpu_id"));
}

size_t count_in(const fs::path& folder) {
  return std::distance(fs::directory_iterator(folder), {});
}

int error_of(long result) { return result < 0 ? errno : 0; }

TEST(Topology, DescribesTheMachine) {
  use(load_machine("8xmi300x"));
  EXPECT_EQ(count_in(kNodes), 10);
  EXPECT_THAT(properties_of("1"),
              IsSupersetOf(Properties{
                  {"cpu_cores_count", 112}, {"cpu_core_id_base", 112}, {"simd_count", 0}}));
  EXPECT_THAT(properties_of("9"), IsSupersetOf(Properties{{"simd_count", 1216},
                                                          {"simd_per_cu", 4},
                                                          {"max_waves_per_simd", 8},
                                                          {"array_count", 32},
                                                          {"gfx_target_version", 90402},
                                                          {"device_id", 0x74a1},
                                                          {"lds_size_in_kb", 64},
                                                          {"num_xcc", 8},
                                                          {"drm_render_minor", 135},
                                                          {"unique_id", 0xa009006873617272},
                                                          {"io_links_count", 8},
                                                          {"p2p_links_count", 1}}));
  EXPECT_NE(properties_of("9")["hive_id"], 0);
  EXPECT_EQ(properties_of("9")["hive_id"], properties_of("2")["hive_id"]);
  EXPECT_EQ(properties_of("9/mem_banks/0")["size_in_bytes"], 201310208 * kKiB);
  EXPECT_EQ(properties_of("9/caches/2")["size"], 262144);
  EXPECT_THAT(properties_of("9/io_links/0"),
              IsSupersetOf(Properties{{"type", 2}, {"node_to", 1}, {"weight", 20}}));
  EXPECT_THAT(properties_of("9/io_links/1"),
              IsSupersetOf(Properties{{"type", 11}, {"node_to", 2}}));
  for (const fs::directory_entry& node :
       fs::directory_iterator("/sys/devices/virtual/kfd/kfd/topology/nodes/")) {
    for (const std::string part : {"mem_banks", "caches", "io_links", "p2p_links"}) {
      EXPECT_EQ(count_in(node.path() / part), properties_of(node.path()).at(part + "_count"))
          << node;
    }
  }
  EXPECT_EQ(test::read_file("/sys/module/amdgpu/version"), "6.14.10\n");
}

TEST(Topology, FillsTheGapsThatHiddenGpusLeft) {
  use(visible_part(load_machine("8xmi300x"), "3"));
  EXPECT_EQ(count_in(kNodes), 6);
  EXPECT_EQ(properties_of("2")["simd_count"], 1216);
  EXPECT_EQ(properties_of("2")["unique_id"], 0);
  EXPECT_EQ(gpu_id(5), 50005);
  EXPECT_EQ(std::set({gpu_id(2), gpu_id(3), gpu_id(4), gpu_id(5)}).size(), 4);
}

TEST(Topology, ServesASnapshotWithGapsAndFailures) {
  machine::Machine snapshot = load_machine("mi210");
  machine::Agent& gpu = snapshot.agents[1];
  gpu.attributes.answers[HSA_AMD_AGENT_INFO_DRIVER_UID] = {HSA_STATUS_ERROR_INVALID_ARGUMENT};
  gpu.attributes.answers.erase(HSA_AMD_AGENT_INFO_NUM_XCC);
  gpu.pools[0].access.clear();
  use(snapshot);
  EXPECT_NE(gpu_id(1), 0);
  EXPECT_EQ(properties_of("1")["num_xcc"], 1);
  use({});
  EXPECT_EQ(count_in(kNodes), 0);
}

TEST(Files, AnswerEveryWayOfAsking) {
  use(load_machine("mi210"));
  const int nodes = open("/sys//class/./kfd/kfd/topology/nodes/0/..", O_RDONLY | O_DIRECTORY);
  struct stat by_path {
  }, by_descriptor{};
  ASSERT_EQ(fstatat(nodes, "1/gpu_id", &by_path, 0), 0);
  const int file = openat(dup(nodes), "1/gpu_id", O_RDONLY);
  ASSERT_EQ(fstat(file, &by_descriptor), 0);
  EXPECT_TRUE(S_ISREG(by_descriptor.st_mode));
  EXPECT_EQ(by_path.st_ino, by_descriptor.st_ino);
  char text[16] = {};
  EXPECT_EQ(read(file, text, sizeof text), by_path.st_size);
  EXPECT_STREQ(text, "50001\n");
  struct statx extended {};
  ASSERT_EQ(statx(nodes, "", AT_EMPTY_PATH, STATX_MODE, &extended), 0);
  EXPECT_TRUE(S_ISDIR(extended.stx_mode));

  DIR* stream = fdopendir(nodes);
  EXPECT_EQ(dirfd(stream), nodes);
  std::vector<std::string> names;
  while (const dirent64* entry = readdir64(stream)) names.emplace_back(entry->d_name);
  rewinddir(stream);
  names.emplace_back(readdir(stream)->d_name);
  EXPECT_THAT(names, ElementsAre(".", "..", "0", "1", "."));
  EXPECT_EQ(closedir(stream), 0);

  dirent** list = nullptr;
  ASSERT_EQ(scandir(
                "/dev/dri", &list,
                [](const dirent* entry) -> int { return entry->d_type == DT_CHR; }, alphasort),
            1);
  EXPECT_STREQ(list[0]->d_name, "renderD128");
  free(list[0]);
  free(list);

  EXPECT_EQ(fs::canonical(fs::path(kNodes) / "1/../0"), fs::path(kNodes) / "0");
  EXPECT_TRUE(fs::equivalent("/dev/dri/..", "/dev"));
  EXPECT_EQ(std::distance(fs::recursive_directory_iterator(fs::path(kNodes) / "1/caches"), {}), 4);
  fs::current_path("/dev");
  EXPECT_TRUE(fs::is_character_file("kfd"));
}

TEST(Files, LinksAreFollowedOrKeptAsAsked) {
  use(load_machine("mi250x"));
  const fs::path card = "/sys/class/drm/card1";
  const fs::path device = fs::canonical(card / "device");
  EXPECT_TRUE(fs::is_symlink(card));
  EXPECT_TRUE(fs::is_directory(card));
  EXPECT_FALSE(fs::is_symlink(card / ""));
  EXPECT_EQ(fs::read_symlink(card / "device"), "../../.." / device.filename());
  EXPECT_EQ(fs::canonical(card / "../.."), device);
  EXPECT_EQ(fs::canonical("/sys/dev/char/226:129/device/drm/card1/device"), device);
  EXPECT_EQ(error_of(open(card.c_str(), O_RDONLY | O_NOFOLLOW)), ELOOP);
  char target[4];
  EXPECT_EQ(readlink(card.c_str(), target, sizeof target), sizeof target);
  EXPECT_EQ(error_of(readlink(device.c_str(), target, sizeof target)), EINVAL);
}

TEST(Files, FailAsSysfsDoes) {
  use(load_machine("cpu"));
  EXPECT_EQ(error_of(open("/sys/class/kfd/kfd/topology/nodes/1", O_RDONLY)), ENOENT);
  EXPECT_EQ(error_of(open("/dev/dri/renderD128", O_RDWR)), ENOENT);
  EXPECT_EQ(error_of(open("/sys/module/amdgpu/initstate", O_WRONLY)), EACCES);
  EXPECT_EQ(error_of(open("/sys/module/amdgpu/new", O_WRONLY | O_CREAT, 0600)), EACCES);
  EXPECT_EQ(error_of(open("/sys/module/amdgpu/initstate", O_DIRECTORY)), ENOTDIR);
  EXPECT_EQ(error_of(access("/sys/module/amdgpu/initstate", W_OK)), EACCES);
  EXPECT_EQ(error_of(access("/sys/module/amdgpu/version", F_OK)), ENOENT);
  EXPECT_EQ(error_of(access("/dev/kfd", R_OK | W_OK)), 0);
}

TEST(Files, OtherPathsWithTheSameNamesAreLeftAlone) {
  use(load_machine("mi210"));
  const test::TemporaryFolder folder;
  fs::create_directories(folder / "dev/dri");
  const int file = open((folder / "dev/kfd").c_str(), O_WRONLY | O_CREAT, 0600);
  EXPECT_EQ(write(file, "mine", 4), 4);
  EXPECT_EQ(test::read_file(folder / "dev/dri/../kfd"), "mine");
  EXPECT_EQ(fs::status(folder / "dev/kfd").permissions(), fs::perms(0600));
}

TEST(Files, WorkInAChildForkedWhileAThreadReads) {
  use(load_machine("mi210"));
  const int inherited = open(kNodes, O_DIRECTORY);
  std::atomic<bool> done = false;
  std::thread reader([&] {
    while (!done) access(kNodes, F_OK);
  });
  for (int i = 0; i < 20; ++i) {
    const pid_t child = fork();
    if (child == 0) _exit(faccessat(inherited, "1/name", R_OK, 0));
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  done = true;
  reader.join();
}

TEST(Libdrm, NamesEachGpuAndTellsThemApart) {
  machine::Machine machine = load_machine("mi250x");
  machine.agents[2].attributes.set_text(HSA_AMD_AGENT_INFO_PRODUCT_NAME, "Another name");
  use(machine);
  std::vector<amdgpu_device_handle> devices;
  std::vector<std::string> names;
  for (const int minor : {128, 129}) {
    const int descriptor = drmOpenRender(minor);
    uint32_t major_version = 0;
    uint32_t minor_version = 0;
    ASSERT_EQ(amdgpu_device_initialize(descriptor, &major_version, &minor_version,
                                       &devices.emplace_back()),
              0);
    names.emplace_back(amdgpu_get_marketing_name(devices.back()));
    drmClose(descriptor);
  }
  EXPECT_THAT(names, ElementsAre("AMD Instinct MI250X", "Another name"));
  amdgpu_gpu_info info{};
  ASSERT_EQ(amdgpu_query_gpu_info(devices[0], &info), 0);
  EXPECT_EQ(info.family_id, AMDGPU_FAMILY_AI);
  EXPECT_EQ(info.cu_active_number, 110);
  EXPECT_EQ(info.gpu_counter_freq, 25'000);
  uint64_t unanswered = 0;
  EXPECT_NE(
      amdgpu_query_info(devices[0], AMDGPU_INFO_NUM_EVICTIONS, sizeof unanswered, &unanswered), 0);
  for (amdgpu_device_handle device : devices) amdgpu_device_deinitialize(device);
}

TEST(Libdrm, FindsAGpusPciAddress) {
  machine::Machine machine = load_machine("mi250x");
  machine.agents[2].attributes.set(HSA_AMD_AGENT_INFO_BDFID, uint32_t{0xc1 << 8 | 2 << 3 | 5});
  use(machine);
  const int descriptor = drmOpenRender(129);
  drmDevicePtr device = nullptr;
  ASSERT_EQ(drmGetDevice2(descriptor, 0, &device), 0);
  const drmPciBusInfo& address = *device->businfo.pci;
  EXPECT_EQ(std::tuple(address.bus, address.dev, address.func), std::tuple(0xc1, 2, 5));
  drmFreeDevice(&device);
}

// As AMD's driver declares them.
struct SamplingInfo {
  uint64_t interval, min_interval, max_interval, flags;
  uint32_t method, units;
};
struct Sampling {
  SamplingInfo* infos;
  uint32_t count, operation, gpu_id, session, flags, version;
};
constexpr unsigned long kGetVersion = 0x80084b01;
constexpr unsigned long kSmiEvents = 0xc0084b1f;
constexpr unsigned long kPcSample = 0xc0204b85;

TEST(Kfd, GivesASilentStreamOfEvents) {
  use(load_machine("mi210"));
  uint32_t request[2] = {gpu_id(1)};
  ASSERT_EQ(ioctl(open("/dev/kfd", O_RDWR), kSmiEvents, request), 0);
  pollfd events = {static_cast<int>(request[1]), POLLIN};
  const uint64_t mask = 0xff;
  EXPECT_EQ(write(events.fd, &mask, sizeof mask), sizeof mask);
  EXPECT_EQ(poll(&events, 1, 0), 0);
}

TEST(Cpuinfo, NamesTheMachinesCpuAndKeepsTheHostsFlags) {
  use(load_machine("mi210"));
  std::stringstream text;
  text << std::ifstream("/proc/cpuinfo").rdbuf();
  EXPECT_THAT(text.str(), testing::HasSubstr("model name\t: AMD EPYC 7713 64-Core Processor\n"));
  EXPECT_THAT(text.str(), testing::HasSubstr(" sse2 "));
}

TEST(Kfd, GivesItsVersionAndSamplingSessions) {
  use(load_machine("mi210"));
  const int kfd = open("/dev/kfd", O_RDWR | O_CLOEXEC);
  const auto send = [&](Sampling& request) { return error_of(ioctl(kfd, kPcSample, &request)); };
  uint32_t version[2] = {};
  ASSERT_EQ(ioctl(kfd, kGetVersion, version), 0);
  EXPECT_THAT(version, ElementsAre(1, 16));
  EXPECT_EQ(error_of(ioctl(kfd, _IO('K', 2), nullptr)), ENOTTY);

  SamplingInfo infos[4] = {};
  Sampling request = {infos, 4, 0, gpu_id(1)};
  ASSERT_EQ(send(request), 0);
  ASSERT_EQ(request.count, 1);
  EXPECT_EQ(infos[0].method, 1);

  request = {infos, 1, 1, gpu_id(1)};
  EXPECT_EQ(send(request), EINVAL) << "an interval of 0";
  infos[0].interval = infos[0].min_interval;
  ASSERT_EQ(send(request), 0);
  EXPECT_NE(request.session, 0);
  Sampling again = {infos, 4, 0, gpu_id(1)};
  ASSERT_EQ(send(again), 0);
  EXPECT_THAT((std::array{infos[0].interval, infos[0].min_interval, infos[0].max_interval}),
              testing::Each(1));
  infos[0].interval = 2;
  again = {infos, 1, 1, gpu_id(1)};
  EXPECT_EQ(send(again), EEXIST);
  request.gpu_id = 7;
  EXPECT_EQ(send(request), EINVAL);

  use(load_machine("radeon"));
  request = {nullptr, 0, 0, gpu_id(1)};
  EXPECT_EQ(send(request), EOPNOTSUPP);
}

TEST(Kfd, AnMi300SamplesStochasticallyTooAndInOneWayAtATime) {
  use(load_machine("mi300x"));
  const int kfd = open("/dev/kfd", O_RDWR | O_CLOEXEC);
  const auto send = [&](Sampling request) { return error_of(ioctl(kfd, kPcSample, &request)); };
  const uint32_t gpu = gpu_id(2);
  SamplingInfo infos[2] = {};
  EXPECT_EQ(send({infos, 1, 0, gpu}), ENOSPC);
  ASSERT_EQ(send({infos, 2, 0, gpu}), 0);
  SamplingInfo& stochastic = infos[1];
  EXPECT_EQ(stochastic.method, 2);
  for (const uint64_t bad : {128, 1000}) {
    stochastic.interval = bad;
    EXPECT_EQ(send({&stochastic, 1, 1, gpu}), EINVAL) << bad;
  }
  infos[0].interval = stochastic.interval = 1024;
  ASSERT_EQ(send({&stochastic, 1, 1, gpu}), 0);
  EXPECT_EQ(send({infos, 1, 1, gpu}), EEXIST);
  ASSERT_EQ(send({infos, 1, 0, gpu}), 0);
  EXPECT_THAT((std::array{uint64_t{infos[0].method}, infos[0].max_interval}), ElementsAre(2, 1024));
}

}  // namespace
}  // namespace hsarr
