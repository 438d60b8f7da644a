#include "core/base/libraries.h"

#include <algorithm>
#include <span>

namespace hsarr {
namespace {

std::vector<ElfW(Addr)> dynamic_entries(const dl_phdr_info& library, ElfW(Sxword) tag) {
  std::vector<ElfW(Addr)> values;
  for (const auto& segment : std::span(library.dlpi_phdr, library.dlpi_phnum)) {
    if (segment.p_type != PT_DYNAMIC) continue;
    for (const auto* entry =
             reinterpret_cast<const ElfW(Dyn)*>(library.dlpi_addr + segment.p_vaddr);
         entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) values.push_back(entry->d_un.d_ptr);
    }
  }
  return values;
}

const char* dynamic_table(const dl_phdr_info& library, ElfW(Sxword) tag) {
  for (const ElfW(Addr) given : dynamic_entries(library, tag)) {
    // The loader makes some of these addresses absolute, and leaves others as they are.
    return reinterpret_cast<const char*>(given < library.dlpi_addr ? library.dlpi_addr + given
                                                                   : given);
  }
  return nullptr;
}

bool holds(const dl_phdr_info& library, const void* address) {
  return std::ranges::any_of(
      std::span(library.dlpi_phdr, library.dlpi_phnum), [&](const auto& segment) {
        const uintptr_t start = library.dlpi_addr + segment.p_vaddr;
        return segment.p_type == PT_LOAD &&
               reinterpret_cast<uintptr_t>(address) - start < segment.p_memsz;
      });
}

std::string first_library(const std::function<bool(const dl_phdr_info&)>& is_wanted) {
  const std::vector<std::string> paths = loaded_libraries(is_wanted);
  return paths.empty() ? "" : paths.front();
}

}  // namespace

bool is_rocr(const dl_phdr_info& library) {
  const char* names = dynamic_table(library, DT_STRTAB);
  const char* versions = dynamic_table(library, DT_VERDEF);
  while (names && versions) {
    const auto& version = *reinterpret_cast<const ElfW(Verdef)*>(versions);
    const auto& name = *reinterpret_cast<const ElfW(Verdaux)*>(versions + version.vd_aux);
    if (names + name.vda_name == kRocrSymbolVersion) return true;
    versions = version.vd_next != 0 ? versions + version.vd_next : nullptr;
  }
  return false;
}

bool needs(const dl_phdr_info& library, std::string_view name) {
  const char* names = dynamic_table(library, DT_STRTAB);
  return std::ranges::any_of(dynamic_entries(library, DT_NEEDED), [&](ElfW(Addr) offset) {
    return std::string_view(names + offset).starts_with(name);
  });
}

std::vector<std::string> loaded_libraries(
    const std::function<bool(const dl_phdr_info&)>& is_wanted) {
  std::pair search(&is_wanted, std::vector<std::string>());
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* data) {
        auto& [test, paths] = *static_cast<decltype(search)*>(data);
        if ((*test)(*library)) paths.emplace_back(library->dlpi_name);
        return 0;
      },
      &search);
  return search.second;
}

std::string path_of_rocr(const void* function) {
  const std::string path = first_library(
      [&](const auto& library) { return holds(library, function) && is_rocr(library); });
  return path.empty() ? first_library(is_rocr) : path;
}

std::string library_holding(const void* address) {
  return first_library([&](const auto& library) { return holds(library, address); });
}

}  // namespace hsarr
