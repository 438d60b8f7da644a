#include "mock_hsa/code/uri.h"

#include <fmt/format.h>
#include <link.h>
#include <unistd.h>

#include <cctype>
#include <climits>

namespace hsarr::mock {
namespace {

std::string link_target(const std::string& link) {
  char path[PATH_MAX];
  const ssize_t size = readlink(link.c_str(), path, sizeof path);
  return size < 0 ? "" : std::string(path, size);
}

std::string file_uri(std::string_view path) {
  std::string uri = "file://";
  for (const char character : path) {
    const auto byte = static_cast<unsigned char>(character);
    const bool plain = (byte < 0x80 && std::isalnum(byte) != 0) ||
                       std::string_view("/-_.~").find(character) != std::string_view::npos;
    uri += plain ? std::string(1, character) : fmt::format("%{:02X}", byte);
  }
  return uri;
}

std::string part_uri(std::string_view path, size_t offset, size_t size) {
  return fmt::format("{}#offset={}&size={}", file_uri(path), offset, size);
}

}  // namespace

std::string uri_of_memory(std::string_view bytes) {
  struct Search {
    uintptr_t address;
    const char* module = nullptr;
    size_t offset = 0;
  } search{reinterpret_cast<uintptr_t>(bytes.data())};
  const auto look_in = [](dl_phdr_info* module, size_t, void* data) {
    Search& state = *static_cast<Search*>(data);
    for (int i = 0; i < module->dlpi_phnum; ++i) {
      const auto& segment = module->dlpi_phdr[i];
      const uintptr_t within = state.address - module->dlpi_addr - segment.p_vaddr;
      if (segment.p_type == PT_LOAD && within < segment.p_memsz) {
        state.module = module->dlpi_name;
        state.offset = segment.p_offset + within;
        return 1;
      }
    }
    return 0;
  };
  if (dl_iterate_phdr(look_in, &search) == 0) {
    return fmt::format("memory://{}#offset={:#x}&size={}", getpid(), search.address, bytes.size());
  }
  return part_uri(*search.module == '\0' ? link_target("/proc/self/exe") : search.module,
                  search.offset, bytes.size());
}

std::string uri_of_file(int file, size_t offset, std::string_view bytes, bool whole) {
  const std::string path = link_target(fmt::format("/proc/self/fd/{}", file));
  if (path.empty()) return uri_of_memory(bytes);
  return whole ? file_uri(path) : part_uri(path, offset, bytes.size());
}

}  // namespace hsarr::mock
