#include "core/code/shared_object.h"

#include <fcntl.h>
#include <unistd.h>

namespace hsarr::code {

SharedObject::SharedObject(const std::string& path)
    : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  elf_version(EV_CURRENT);
  if (descriptor_ >= 0) file_ = elf_begin(descriptor_, ELF_C_READ, nullptr);
}

SharedObject::~SharedObject() {
  elf_end(file_);
  if (descriptor_ >= 0) close(descriptor_);
}

std::vector<SharedObject::Section> SharedObject::sections(uint32_t type) const {
  std::vector<Section> found;
  for (Section next{}; (next.handle = elf_nextscn(file_, next.handle)) != nullptr;) {
    if (gelf_getshdr(next.handle, &next.header) && next.header.sh_type == type)
      found.push_back(next);
  }
  return found;
}

std::string_view SharedObject::string_at(size_t table, size_t offset) const {
  const char* text = elf_strptr(file_, table, offset);
  return text ? text : "";
}

std::vector<std::string> SharedObject::dynamic_strings(int tag) const {
  std::vector<std::string> found;
  for (const auto& [handle, header] : sections(SHT_DYNAMIC)) {
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(elf_getdata(handle, nullptr), i, &entry); ++i) {
      if (entry.d_tag == tag) found.emplace_back(string_at(header.sh_link, entry.d_un.d_val));
    }
  }
  return found;
}

std::vector<std::string> SharedObject::symbols(Direction direction) const {
  std::vector<std::string> found;
  for (const auto& [handle, header] : sections(SHT_DYNSYM)) {
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(elf_getdata(handle, nullptr), i, &symbol); ++i) {
      const bool is_import = symbol.st_shndx == SHN_UNDEF;
      if (is_import && GELF_ST_BIND(symbol.st_info) == STB_WEAK) continue;
      if (is_import == (direction == imported))
        found.emplace_back(string_at(header.sh_link, symbol.st_name));
    }
  }
  return found;
}

std::string SharedObject::symbol_at(uint64_t address) const {
  for (const uint32_t table : {SHT_SYMTAB, SHT_DYNSYM}) {
    for (const auto& [handle, header] : sections(table)) {
      Elf_Data* const data = elf_getdata(handle, nullptr);
      GElf_Sym symbol;
      for (int i = 0; gelf_getsym(data, i, &symbol); ++i) {
        if (GELF_ST_TYPE(symbol.st_info) != STT_TLS && address - symbol.st_value < symbol.st_size)
          return std::string(string_at(header.sh_link, symbol.st_name));
      }
    }
  }
  return {};
}

bool SharedObject::defines_version(std::string_view version) const {
  for (const auto& [handle, header] : sections(SHT_GNU_verdef)) {
    Elf_Data* data = elf_getdata(handle, nullptr);
    GElf_Verdef entry;
    GElf_Verdaux name;
    for (int at = 0; gelf_getverdef(data, at, &entry); at += static_cast<int>(entry.vd_next)) {
      if (gelf_getverdaux(data, at + static_cast<int>(entry.vd_aux), &name) &&
          string_at(header.sh_link, name.vda_name) == version) {
        return true;
      }
      if (entry.vd_next == 0) break;
    }
  }
  return false;
}

std::string_view SharedObject::section(std::string_view name) const {
  size_t names = 0;
  elf_getshdrstrndx(file_, &names);
  for (const auto& [handle, header] : sections(SHT_PROGBITS)) {
    if (string_at(names, header.sh_name) != name) continue;
    if ((header.sh_flags & SHF_COMPRESSED) != 0 && elf_compress(handle, 0, 0) < 0) break;
    const Elf_Data* data = elf_getdata(handle, nullptr);
    if (data) return {static_cast<const char*>(data->d_buf), data->d_size};
  }
  return {};
}

}  // namespace hsarr::code
