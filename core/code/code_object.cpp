#include "core/code/code_object.h"

#include <gelf.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <unordered_map>

#include "core/code/parts.h"

namespace hsarr::code {
namespace {

constexpr uint8_t kHsaAbi = 64;
constexpr uint32_t kMetadataNote = 32;

enum RelocationType : uint8_t {
  kLow32 = 1,
  kHigh32 = 2,
  kWhole64 = 3,
  kWhole32 = 6,
  kRelative = 13
};

struct Descriptor {
  uint32_t group_segment_size;
  uint32_t private_segment_size;
  uint32_t kernarg_size;
  uint32_t reserved;
  int64_t entry_offset;
  uint8_t for_the_hardware[28];
  uint32_t set_up;  // COMPUTE_PGM_RSRC2
  uint16_t properties;
  uint16_t preload;  // how many words, in 7 bits, and then from which word
  uint32_t reserved_too;
};
static_assert(sizeof(Descriptor) == 64);
constexpr uint16_t kWave32 = 1 << 10;
constexpr uint16_t kDynamicStack = 1 << 11;

class Reader {
 public:
  explicit Reader(std::string_view bytes) : bytes_(bytes), budget_(bytes.size()) {
    require(bytes.size() <= kMaxFileSize, "it is larger than 4 GiB");
    require(!bytes.starts_with("__CLANG_OFFLOAD_BUNDLE__"),
            "it is an offload bundle; take one target out of it with clang-offload-bundler");
    require(bytes.starts_with(ELFMAG), "it is not an ELF file");
    [[maybe_unused]] static const unsigned kVersion = elf_version(EV_CURRENT);
    // libelf writes to the bytes only when asked to update them.
    elf_.reset(elf_memory(const_cast<char*>(bytes.data()), bytes.size()));
  }

  CodeObject read() && {
    read_header();
    read_segments();
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_.get(), section)) != nullptr;) {
      const GElf_Shdr header = header_of(section);
      if (name_of(header) == ".got") {
        result_.address_table_begin = header.sh_addr;
        result_.address_table_end = header.sh_addr + header.sh_size;
      }
      // Those that name a section are the static linker's, and have been applied.
      if (header.sh_type == SHT_RELA && header.sh_info == 0) read_relocations(section);
      if (header.sh_type == SHT_NOTE) read_notes(section);
    }
    read_symbols();
    return std::move(result_);
  }

  std::vector<Definition> read_definitions() && {
    read_header();
    read_segments();
    std::vector<Definition> definitions;
    for_each_symbol([&](const GElf_Sym& entry, const GElf_Shdr& home, const Table& symbols) {
      if (!fits(entry.st_value, entry.st_size, result_.image_size)) return;
      definitions.push_back({name_of(entry, symbols), entry.st_value, entry.st_size,
                             GELF_ST_BIND(entry.st_info) != STB_LOCAL,
                             (home.sh_flags & SHF_WRITE) != 0});
    });
    return definitions;
  }

 private:
  struct Table {
    Elf_Data* data;
    size_t link;
  };

  static GElf_Shdr header_of(Elf_Scn* section) {
    GElf_Shdr header;
    require(gelf_getshdr(section, &header) != nullptr, "it refers to a section that it lacks");
    return header;
  }

  Table table(Elf_Scn* section) {
    const GElf_Shdr header = header_of(section);
    Elf_Data* data = elf_getdata(section, nullptr);
    require(data != nullptr && header.sh_type != SHT_NOBITS, "a section lies outside the file");
    budget_.spend(data->d_size);
    return {data, header.sh_link};
  }

  std::string name_of(const GElf_Sym& symbol, const Table& symbols) {
    const char* name = elf_strptr(elf_.get(), symbols.link, symbol.st_name);
    require(name != nullptr, "a symbol's name lies outside the string table");
    std::string copy = name;
    budget_.spend(copy.size());
    return copy;
  }

  std::string_view name_of(const GElf_Shdr& section) const {
    size_t names = 0;
    elf_getshdrstrndx(elf_.get(), &names);
    const char* name = elf_strptr(elf_.get(), names, section.sh_name);
    return name ? name : "";
  }

  void read_header() {
    GElf_Ehdr header;
    require(gelf_getehdr(elf_.get(), &header) != nullptr, "its ELF header is damaged");
    require(header.e_machine == EM_AMDGPU && header.e_ident[EI_CLASS] == ELFCLASS64 &&
                header.e_ident[EI_DATA] == ELFDATA2LSB && header.e_ident[EI_OSABI] == kHsaAbi,
            "it is not for amdgcn-amd-amdhsa");
    result_.version = header.e_ident[EI_ABIVERSION] + 2;
    require(result_.version >= 3 && result_.version <= 6,
            "hsarr reads code objects of versions 3 to 6 only");
    result_.isa = isa_name(result_.version, header.e_flags);
  }

  void read_segments() {
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(elf_.get(), i, &header) != nullptr; ++i) {
      if (header.p_type != PT_LOAD) continue;
      require(fits(header.p_offset, header.p_filesz, bytes_.size()),
              "a segment lies outside the file");
      require(header.p_filesz <= header.p_memsz && header.p_vaddr >= result_.image_size,
              "its segments overlap");
      require(fits(header.p_vaddr, header.p_memsz, kMaxImageSize), "it loads to more than 64 GiB");
      budget_.spend(header.p_filesz);
      result_.segments.push_back({header.p_vaddr, header.p_memsz, header.p_offset, header.p_filesz,
                                  (header.p_flags & PF_X) != 0});
      result_.image_size = header.p_vaddr + header.p_memsz;
    }
    require(result_.image_size > 0, "it has nothing to load; link it first");
  }

  void read_relocations(Elf_Scn* section) {
    const Table entries = table(section);
    const Table symbols = table(elf_getscn(elf_.get(), entries.link));
    GElf_Rela entry;
    for (int i = 0; gelf_getrela(entries.data, i, &entry) != nullptr; ++i) {
      const uint64_t type = GELF_R_TYPE(entry.r_info);
      require(type == kLow32 || type == kHigh32 || type == kWhole32 || type == kWhole64 ||
                  type == kRelative,
              "it has a relocation of a type that loaders do not apply");
      Relocation relocation{.address = entry.r_offset,
                            .offset = static_cast<uint64_t>(entry.r_addend)};
      relocation.width = type == kWhole64 || type == kRelative ? 8 : 4;
      relocation.shift = type == kHigh32 ? 32 : 0;
      require(fits(relocation.address, relocation.width, result_.image_size),
              "a relocation lies outside the image");
      if (type != kRelative) {
        GElf_Sym symbol;
        require(gelf_getsym(symbols.data, static_cast<int>(GELF_R_SYM(entry.r_info)), &symbol),
                "a relocation refers to a symbol that it lacks");
        if (symbol.st_shndx == SHN_UNDEF) {
          relocation.external = name_of(symbol, symbols);
          require(!relocation.external.empty(), "a relocation refers to a symbol with no name");
        } else {
          relocation.offset += symbol.st_value;
        }
      }
      result_.relocations.push_back(std::move(relocation));
    }
  }

  void read_notes(Elf_Scn* section) {
    Elf_Data* data = table(section).data;
    const std::string_view bytes(static_cast<const char*>(data->d_buf), data->d_size);
    GElf_Nhdr note;
    size_t name = 0;
    size_t body = 0;
    for (size_t at = 0; (at = gelf_getnote(data, at, &note, &name, &body)) != 0;) {
      if (note.n_type != kMetadataNote ||
          !bytes.substr(name, note.n_namesz).starts_with("AMDGPU")) {
        continue;
      }
      for (Kernel& kernel : read_metadata(bytes.substr(body, note.n_descsz), budget_)) {
        kernel.has_metadata = true;
        const std::string symbol = kernel.symbol;
        described_.try_emplace(symbol, std::move(kernel));
      }
    }
  }

  // The functions and data objects that are in the image.
  template <class Visit>
  void for_each_symbol(const Visit& visit) {
    Elf_Scn* fullest = nullptr;
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_.get(), section)) != nullptr;) {
      const uint32_t type = header_of(section).sh_type;
      if (type == SHT_SYMTAB || (type == SHT_DYNSYM && fullest == nullptr)) fullest = section;
    }
    require(fullest != nullptr, "it has no symbol table, or is cut short");
    const Table symbols = table(fullest);
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(symbols.data, i, &entry) != nullptr; ++i) {
      const int type = GELF_ST_TYPE(entry.st_info);
      if ((type != STT_OBJECT && type != STT_FUNC) || entry.st_shndx == SHN_UNDEF ||
          entry.st_shndx >= SHN_LORESERVE) {
        continue;
      }
      const GElf_Shdr home = header_of(elf_getscn(elf_.get(), entry.st_shndx));
      if ((home.sh_flags & SHF_ALLOC) != 0) visit(entry, home, symbols);
    }
  }

  void read_symbols() {
    for_each_symbol([&](const GElf_Sym& entry, const GElf_Shdr& home, const Table& symbols) {
      if (GELF_ST_TYPE(entry.st_info) != STT_OBJECT || GELF_ST_BIND(entry.st_info) == STB_LOCAL)
        return;
      require(fits(entry.st_value, entry.st_size, result_.image_size),
              "a symbol lies outside the image");
      Symbol symbol{.name = name_of(entry, symbols),
                    .address = entry.st_value,
                    .size = entry.st_size,
                    .alignment = home.sh_addralign,
                    .writable = (home.sh_flags & SHF_WRITE) != 0,
                    .weak = GELF_ST_BIND(entry.st_info) == STB_WEAK};
      if (symbol.is_kernel()) result_.kernels.push_back(read_kernel(symbol));
      result_.symbols.push_back(std::move(symbol));
    });
  }

  Descriptor descriptor_at(uint64_t address) const {
    const Segment* segment = result_.segment_at(address);
    require(segment && fits(address - segment->address, sizeof(Descriptor), segment->file_size),
            "a kernel's descriptor lies outside the file");
    Descriptor descriptor;
    std::memcpy(&descriptor, &bytes_[segment->file_offset + (address - segment->address)],
                sizeof descriptor);
    return descriptor;
  }

  Kernel read_kernel(const Symbol& symbol) {
    auto described = described_.extract(symbol.name);
    Kernel kernel = described ? std::move(described.mapped()) : Kernel{.symbol = symbol.name};
    const Descriptor descriptor = descriptor_at(symbol.address);
    kernel.address = symbol.address;
    kernel.kernarg_size = descriptor.kernarg_size;
    kernel.group_segment_size = descriptor.group_segment_size;
    kernel.private_segment_size = descriptor.private_segment_size;
    kernel.wavefront_size = (descriptor.properties & kWave32) != 0 ? 32 : 64;
    kernel.uses_dynamic_stack = (descriptor.properties & kDynamicStack) != 0;
    kernel.entry = symbol.address + descriptor.entry_offset;
    // Each of the low bits asks for some of the first scalar registers to be set up.
    constexpr uint16_t kRegistersByBit[] = {4, 2, 2, 2, 2, 2, 1};
    constexpr size_t kPacketBit = 1;
    constexpr size_t kArgumentsBit = 3;
    for (size_t bit = 0; bit < std::size(kRegistersByBit); ++bit) {
      if ((descriptor.properties >> bit & 1) == 0) continue;
      if (bit == kPacketBit) kernel.packet_register = kernel.first_preloaded_register;
      if (bit == kArgumentsBit) kernel.arguments_register = kernel.first_preloaded_register;
      kernel.first_preloaded_register += kRegistersByBit[bit];
    }
    uint16_t next_register = descriptor.set_up >> 1U & 31U;
    for (size_t i = 0; i < kernel.workgroup_id_registers.size(); ++i) {
      if ((descriptor.set_up >> (7 + i) & 1) != 0)
        kernel.workgroup_id_registers[i] = next_register++;
    }
    kernel.work_item_ids = (descriptor.set_up >> 11U & 3U) + 1;
    kernel.preloaded_words = descriptor.preload & 0x7fU;
    kernel.preloaded_offset = 4 * (descriptor.preload >> 7U);
    return kernel;
  }

  std::string_view bytes_;
  Budget budget_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  std::unordered_map<std::string, Kernel> described_;  // by the metadata
  CodeObject result_;
};

}  // namespace

CodeObject read(std::string_view bytes) { return Reader(bytes).read(); }

std::vector<Definition> read_definitions(std::string_view bytes) {
  return Reader(bytes).read_definitions();
}

uint32_t Kernel::visible_size() const {
  uint32_t size = has_metadata ? 0 : kernarg_size;
  for (const Argument& argument : arguments) {
    if (!argument.is_hidden()) size = std::max(size, argument.offset + argument.size);
  }
  return size;
}

const Segment* CodeObject::segment_at(uint64_t address) const {
  const auto after = std::ranges::upper_bound(segments, address, {}, &Segment::address);
  return after != segments.begin() && address - after[-1].address < after[-1].size ? &after[-1]
                                                                                   : nullptr;
}

const Kernel* CodeObject::find_kernel(std::string_view name) const {
  for (const Kernel& kernel : kernels) {
    if (kernel.symbol == name || kernel.name() == name) return &kernel;
  }
  return nullptr;
}

std::string_view bytes_at(const void* elf_file) {
  const auto* start = static_cast<const char*>(elf_file);
  if (std::strncmp(start, ELFMAG, SELFMAG) != 0 || start[EI_CLASS] != ELFCLASS64) return {};
  Elf64_Ehdr header;
  std::memcpy(&header, start, sizeof header);
  const uint64_t table_size = header.e_shnum * sizeof(Elf64_Shdr);
  if (!fits(header.e_shoff, table_size, kMaxFileSize)) return {};
  uint64_t size = std::max(header.e_shoff + table_size, sizeof header);
  for (uint64_t at = 0; at < table_size; at += sizeof(Elf64_Shdr)) {
    Elf64_Shdr section;
    std::memcpy(&section, start + header.e_shoff + at, sizeof section);
    if (section.sh_type == SHT_NOBITS) continue;
    if (!fits(section.sh_offset, section.sh_size, kMaxFileSize)) return {};
    size = std::max(size, section.sh_offset + section.sh_size);
  }
  return {start, size};
}

}  // namespace hsarr::code
