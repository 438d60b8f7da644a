#include "core/code/module.h"
#include "core/code/parts.h"
#include "tests/fuzz/targets.h"

namespace hsarr::fuzz {
namespace {

using code::fits;

void check_arguments(const code::Kernel& kernel) {
  for (const code::Argument& argument : kernel.arguments) {
    expect(fits(argument.offset, argument.size, kernel.arguments_size), "an argument is in place");
    expect(!argument.is_pointer() || argument.size == 8, "a pointer is a word");
  }
}

void check_code_object(const code::CodeObject& object, size_t file_size) {
  expect(!object.segments.empty() && object.image_size <= code::kMaxImageSize, "there is an image");
  for (const code::Segment& segment : object.segments) {
    expect(fits(segment.file_offset, segment.file_size, file_size) &&
               segment.file_size <= segment.size &&
               fits(segment.address, segment.size, object.image_size),
           "a segment is in the file and in the image");
  }
  for (const code::Symbol& symbol : object.symbols) {
    expect(fits(symbol.address, symbol.size, object.image_size), "a symbol is in the image");
  }
  for (const code::Relocation& relocation : object.relocations) {
    expect(fits(relocation.address, relocation.width, object.image_size),
           "a relocation is in the image");
  }
  for (const code::Kernel& kernel : object.kernels) {
    expect(fits(kernel.address, 64, object.image_size), "a descriptor is in the image");
    expect(object.find_kernel(kernel.name()) != nullptr, "a kernel is found by its name");
    check_arguments(kernel);
  }
  code::runs_on(object.isa, "amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-");
}

// This decodes the kernels' instructions, and follows them.
void check_module(std::string_view input) {
  code::Module module{std::string(input)};
  check_code_object(module.object(), input.size());
  for (const code::Kernel& kernel : module.kernels()) {
    module.fingerprint(kernel);
    expect(module.argument_use(kernel).size() <= kernel.visible_size(), "a use is of an argument");
  }
}

}  // namespace

// An input that is no ELF file is taken for a bare metadata note, which mutates far better.
void code_object(std::string_view input) try {
  if (input.starts_with("\177ELF")) return check_module(input);
  code::Budget budget(input.size());
  for (const code::Kernel& kernel : code::read_metadata(input, budget)) check_arguments(kernel);
} catch (const code::Malformed&) {
  return;
}

}  // namespace hsarr::fuzz
