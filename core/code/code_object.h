// Reads an AMDGPU code object (a linked ELF file, versions 3 to 6) into plain data.
//
// The bytes come from programs and from logs, so nothing in them is trusted: whatever `read`
// returns has been checked against the file and against the loaded image, and can be used without
// further checks. The result owns its strings and does not point into the bytes.
//
// An *address* here is an ELF virtual address, which is an offset into the loaded image.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace hsarr::code {

// The limits. Time and memory are linear in the file's size: a file whose tables overlap so much
// that they describe more than kMaxExpansion times their own size is refused.
constexpr uint64_t kMaxFileSize = uint64_t{4} << 30;
constexpr uint64_t kMaxImageSize = uint64_t{64} << 30;
// A kernel's arguments are read and compared only if they are no larger. Otherwise there is a gap.
constexpr size_t kMaxArgumentsSize = 64 << 10;
constexpr uint64_t kMaxExpansion = 16;

// Says what is wrong with the bytes, and never quotes them.
struct Malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Segment {
  uint64_t address = 0;
  uint64_t size = 0;  // in the image, where zeros follow the file's bytes
  uint64_t file_offset = 0;
  uint64_t file_size = 0;
  bool is_executable = false;
};

// A data symbol that other modules can see: a variable, or a kernel's descriptor.
struct Symbol {
  std::string name;
  uint64_t address = 0;
  uint64_t size = 0;
  uint64_t alignment = 0;  // of its section
  bool writable = false;
  bool weak = false;

  bool is_kernel() const { return name.ends_with(".kd"); }
};

// Any function or data object that has a symbol, also those that other modules cannot see.
struct Definition {
  std::string name;
  uint64_t address = 0;
  uint64_t size = 0;
  bool is_global = false;
  bool is_writable = false;
};

// What the loader stores at `address`: `width` bytes of a target's address, shifted right.
struct Relocation {
  uint64_t address = 0;
  uint8_t width = 8;
  uint8_t shift = 0;
  std::string external;  // the variable from outside that the target is in; empty for the image
  uint64_t offset = 0;   // of the target from the start of that variable, or of the image
};

struct Argument {
  std::string name;        // compilers often leave it out
  std::string value_kind;  // "global_buffer", "by_value", "hidden_global_offset_x" and so on
  uint32_t offset = 0;
  uint32_t size = 0;
  bool is_const = false;  // the compiler says that the kernel does not write through this pointer

  bool is_pointer() const { return value_kind == "global_buffer"; }
  bool is_hidden() const { return value_kind.starts_with("hidden_"); }
};

struct Kernel {
  std::string symbol;    // with its ".kd"
  uint64_t address = 0;  // of the descriptor, which is what a dispatch packet points at
  uint32_t kernarg_size = 0;
  uint32_t group_segment_size = 0;
  uint32_t private_segment_size = 0;
  uint32_t wavefront_size = 64;
  bool uses_dynamic_stack = false;
  uint64_t entry = 0;  // the address of its first instruction

  // The scalar registers that point at the arguments, and that hold some words of them at the
  // start.
  std::optional<uint16_t> arguments_register;
  uint16_t first_preloaded_register = 0;
  uint32_t preloaded_offset = 0;
  uint32_t preloaded_words = 0;
  // Those that point at the packet, and that hold the workgroup's number in each dimension.
  std::optional<uint16_t> packet_register;
  std::array<std::optional<uint16_t>, 3> workgroup_id_registers;
  uint32_t work_item_ids = 1;  // for so many dimensions

  // Without metadata, nothing is known of the arguments. With it, each lies within
  // `arguments_size`, which older compilers put only here and not in the descriptor.
  bool has_metadata = false;
  uint32_t arguments_size = 0;
  std::vector<Argument> arguments;

  // Where the program's arguments end, and only the runtime's follow.
  uint32_t visible_size() const;
  std::string_view name() const { return std::string_view(symbol).substr(0, symbol.size() - 3); }
};

struct CodeObject {
  uint32_t version = 0;
  std::string isa;  // "amdgcn-amd-amdhsa--gfx90a:xnack-"; a feature that may be either is left out
  uint64_t image_size = 0;
  std::vector<Segment> segments;  // at least one, in rising order
  std::vector<Symbol> symbols;
  std::vector<Relocation> relocations;
  std::vector<Kernel> kernels;  // one for each symbol that is_kernel(), in the same order

  uint64_t address_table_begin = 0;  // the global offset table
  uint64_t address_table_end = 0;

  bool is_in_address_table(uint64_t address) const {
    return address >= address_table_begin && address < address_table_end;
  }
  // Null if there is none.
  const Segment* segment_at(uint64_t address) const;
  // By symbol, with or without the ".kd". Null if there is none.
  const Kernel* find_kernel(std::string_view name) const;
};

// Both throw Malformed.
CodeObject read(std::string_view bytes);
std::vector<Definition> read_definitions(std::string_view bytes);

// The bytes of a code object that HSA names by its address alone. This has to trust the ELF header
// and the section table to be readable. Empty if they are not those of a 64-bit ELF file.
std::string_view bytes_at(const void* elf_file);

// The ELF flags of version 4 code that runs on this ISA however its features are set; 0 if unknown.
uint32_t elf_flags_for(std::string_view agent_isa);

// Whether an agent whose ISA has the second name runs code that was built for the first.
bool runs_on(std::string_view code_isa, std::string_view agent_isa);

constexpr std::string_view kHipBuiltinPrefix = "__amd_rocclr_";

// Whether a kernel is one that HIP dispatches by itself, to copy, fill or wait.
inline bool is_hip_builtin(std::string_view kernel_name) {
  return kernel_name.starts_with(kHipBuiltinPrefix);
}

}  // namespace hsarr::code
