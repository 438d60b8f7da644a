#include "core/base/libraries.h"

#include <algorithm>
#include <functional>
#include <span>

namespace hsarr {

bool is_rocr(const dl_phdr_info& library) {
  const char* names = nullptr;
  const char* versions = nullptr;
  for (const auto& segment : std::span(library.dlpi_phdr, library.dlpi_phnum)) {
    if (segment.p_type != PT_DYNAMIC) continue;
    for (const auto* entry =
             reinterpret_cast<const ElfW(Dyn)*>(library.dlpi_addr + segment.p_vaddr);
         entry->d_tag != DT_NULL; ++entry) {
      // The loader makes some of these addresses absolute, and leaves others as they are.
      const ElfW(Addr) given = entry->d_un.d_ptr;
      const auto* address = reinterpret_cast<const char*>(
          given < library.dlpi_addr ? library.dlpi_addr + given : given);
      if (entry->d_tag == DT_STRTAB) names = address;
      if (entry->d_tag == DT_VERDEF) versions = address;
    }
  }
  while (names && versions) {
    const auto& version = *reinterpret_cast<const ElfW(Verdef)*>(versions);
    const auto& name = *reinterpret_cast<const ElfW(Verdaux)*>(versions + version.vd_aux);
    if (names + name.vda_name == kRocrSymbolVersion) return true;
    versions = version.vd_next != 0 ? versions + version.vd_next : nullptr;
  }
  return false;
}

namespace {

bool holds(const dl_phdr_info& library, const void* address) {
  return std::ranges::any_of(
      std::span(library.dlpi_phdr, library.dlpi_phnum), [&](const auto& segment) {
        const uintptr_t start = library.dlpi_addr + segment.p_vaddr;
        return segment.p_type == PT_LOAD &&
               reinterpret_cast<uintptr_t>(address) - start < segment.p_memsz;
      });
}

std::string first_library(const std::function<bool(const dl_phdr_info&)>& is_wanted) {
  std::pair search(&is_wanted, std::string());
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* data) {
        auto& [test, path] = *static_cast<decltype(search)*>(data);
        if (!(*test)(*library)) return 0;
        path = library->dlpi_name;
        return 1;
      },
      &search);
  return search.second;
}

}  // namespace

std::string path_of_rocr(const void* function) {
  const std::string path = first_library(
      [&](const auto& library) { return holds(library, function) && is_rocr(library); });
  return path.empty() ? first_library(is_rocr) : path;
}

std::string library_holding(const void* address) {
  return first_library([&](const auto& library) { return holds(library, address); });
}

}  // namespace hsarr
