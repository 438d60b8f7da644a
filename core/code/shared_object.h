// What the file of a host's library or program says of itself, read without loading it.
#pragma once

#include <gelf.h>

#include <string>
#include <vector>

namespace hsarr::code {

// A file that is missing, or is not ELF, has nothing to say.
class SharedObject {
 public:
  explicit SharedObject(const std::string& path);
  ~SharedObject();
  SharedObject(const SharedObject&) = delete;
  SharedObject& operator=(const SharedObject&) = delete;

  // Of the entries with a tag such as DT_NEEDED.
  std::vector<std::string> dynamic_strings(int tag) const;

  // Without the weak imports, which it can do without.
  enum Direction { exported, imported };
  std::vector<std::string> symbols(Direction direction) const;

  // The function or variable that covers an address in the file. Empty if it has no symbol.
  std::string symbol_at(uint64_t address) const;

  bool defines_version(std::string_view version) const;

  // Uncompressed. It lives as long as this object.
  std::string_view section(std::string_view name) const;

 private:
  struct Section {
    Elf_Scn* handle;
    GElf_Shdr header;
  };
  std::vector<Section> sections(uint32_t type) const;
  std::string_view string_at(size_t table, size_t offset) const;

  int descriptor_;
  Elf* file_ = nullptr;
};

}  // namespace hsarr::code
