#include "core/base/libraries.h"

#include <sys/mman.h>

#include <algorithm>
#include <span>

namespace hsarr {
namespace {

std::span<const ElfW(Dyn)> dynamic_entries(const dl_phdr_info& library) {
  for (const auto& segment : std::span(library.dlpi_phdr, library.dlpi_phnum)) {
    if (segment.p_type != PT_DYNAMIC) continue;
    const auto* first = reinterpret_cast<const ElfW(Dyn)*>(library.dlpi_addr + segment.p_vaddr);
    const auto* end = first;
    while (end->d_tag != DT_NULL) ++end;
    return {first, end};
  }
  return {};
}

uint64_t dynamic_number(const dl_phdr_info& library, ElfW(Sxword) tag) {
  const auto entries = dynamic_entries(library);
  const auto entry = std::ranges::find(entries, tag, &ElfW(Dyn)::d_tag);
  return entry == entries.end() ? 0 : entry->d_un.d_val;
}

const char* dynamic_table(const dl_phdr_info& library, ElfW(Sxword) tag) {
  const ElfW(Addr) given = dynamic_number(library, tag);
  if (given == 0) return nullptr;
  // The loader makes some of these addresses absolute, and leaves others as they are.
  return reinterpret_cast<const char*>(given < library.dlpi_addr ? library.dlpi_addr + given
                                                                 : given);
}

bool holds(const dl_phdr_info& library, const void* address) {
  return std::ranges::any_of(
      std::span(library.dlpi_phdr, library.dlpi_phnum), [&](const auto& segment) {
        const uintptr_t start = library.dlpi_addr + segment.p_vaddr;
        return segment.p_type == PT_LOAD &&
               reinterpret_cast<uintptr_t>(address) - start < segment.p_memsz;
      });
}

void overwrite_slot(const dl_phdr_info& library, uintptr_t address, void* value) {
  constexpr uintptr_t kPage = 4096;
  auto* const slot = reinterpret_cast<void**>(address);
  if (__atomic_load_n(slot, __ATOMIC_RELAXED) == value) return;
  const bool is_read_only = std::ranges::any_of(
      std::span(library.dlpi_phdr, library.dlpi_phnum), [&](const auto& segment) {
        const uintptr_t start = library.dlpi_addr + segment.p_vaddr;
        return segment.p_type == PT_GNU_RELRO && address >= start &&
               address < (start + segment.p_memsz) / kPage * kPage;
      });
  void* const page = reinterpret_cast<void*>(address / kPage * kPage);
  if (is_read_only && mprotect(page, kPage, PROT_READ | PROT_WRITE) != 0) return;
  __atomic_store_n(slot, value, __ATOMIC_RELEASE);
  if (is_read_only) mprotect(page, kPage, PROT_READ);
}

// Goes through the loaded libraries until `visit` returns true.
void visit_until(std::function<bool(const dl_phdr_info&)> visit) {
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* data) {
        return (*static_cast<decltype(visit)*>(data))(*library) ? 1 : 0;
      },
      &visit);
}

std::string first_library(const std::function<bool(const dl_phdr_info&)>& is_wanted) {
  std::string path;
  visit_until([&](const dl_phdr_info& library) {
    if (!is_wanted(library)) return false;
    path = library.dlpi_name;
    return true;
  });
  return path;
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
  return std::ranges::any_of(dynamic_entries(library), [&](const auto& entry) {
    return entry.d_tag == DT_NEEDED && std::string_view(names + entry.d_un.d_val).starts_with(name);
  });
}

std::vector<std::string> loaded_libraries(
    const std::function<bool(const dl_phdr_info&)>& is_wanted) {
  std::vector<std::string> paths;
  visit_until([&](const dl_phdr_info& library) {
    if (is_wanted(library)) paths.emplace_back(library.dlpi_name);
    return false;
  });
  return paths;
}

uint64_t count_library_changes() {
  uint64_t count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* first, size_t, void* result) {
        *static_cast<uint64_t*>(result) = first->dlpi_adds + first->dlpi_subs;
        return 1;
      },
      &count);
  return count;
}

std::string path_of_rocr(const void* function) {
  const std::string path = first_library(
      [&](const auto& library) { return holds(library, function) && is_rocr(library); });
  return path.empty() ? first_library(is_rocr) : path;
}

std::string library_holding(const void* address) {
  return first_library([&](const auto& library) { return holds(library, address); });
}

void redirect_import(std::string_view soname, std::string_view import, void* target) {
  visit_until([&](const dl_phdr_info& library) {
    const char* names = dynamic_table(library, DT_STRTAB);
    if (!names || names + dynamic_number(library, DT_SONAME) != soname) return false;
    const auto* symbols = reinterpret_cast<const ElfW(Sym)*>(dynamic_table(library, DT_SYMTAB));
    for (const auto& [table, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), {DT_RELA, DT_RELASZ}}) {
      for (const auto& relocation :
           std::span(reinterpret_cast<const ElfW(Rela)*>(dynamic_table(library, table)),
                     dynamic_number(library, size) / sizeof(ElfW(Rela)))) {
        const auto type = ELF64_R_TYPE(relocation.r_info);
        if ((type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT) &&
            names + symbols[ELF64_R_SYM(relocation.r_info)].st_name == import) {
          overwrite_slot(library, library.dlpi_addr + relocation.r_offset, target);
        }
      }
    }
    return false;
  });
}

}  // namespace hsarr
