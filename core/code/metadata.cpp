// The "amdhsa.kernels" part of a code object's metadata note.
#include "core/code/message_pack.h"
#include "core/code/parts.h"

namespace hsarr::code {
namespace {

uint32_t read_size(MessagePack& input) {
  const uint64_t value = input.number();
  require(value <= UINT32_MAX, "a size in its kernel metadata is too large");
  return static_cast<uint32_t>(value);
}

Argument read_argument(MessagePack& input) {
  Argument argument;
  for (uint64_t left = input.map(); left > 0; --left) {
    const std::string_view key = input.text();
    if (key == ".name") {
      argument.name = input.text();
    } else if (key == ".value_kind") {
      argument.value_kind = input.text();
    } else if (key == ".offset") {
      argument.offset = read_size(input);
    } else if (key == ".size") {
      argument.size = read_size(input);
    } else if (key == ".is_const") {
      argument.is_const |= input.boolean();
    } else if (key == ".actual_access") {
      argument.is_const |= input.text() == "read_only";
    } else if (key == ".address_space") {
      argument.is_const |= input.text() == "constant";
    } else {
      input.skip();
    }
  }
  require(!argument.is_pointer() || argument.size == 8, "a pointer argument is not 8 bytes long");
  return argument;
}

Kernel read_kernel(MessagePack& input, Budget& budget) {
  budget.spend(sizeof(Kernel));
  Kernel kernel;
  for (uint64_t left = input.map(); left > 0; --left) {
    const std::string_view key = input.text();
    if (key == ".symbol") {
      kernel.symbol = input.text();
    } else if (key == ".kernarg_segment_size") {
      kernel.arguments_size = read_size(input);
    } else if (key == ".args") {
      for (uint64_t count = input.array(); count > 0; --count) {
        budget.spend(sizeof(Argument));
        kernel.arguments.push_back(read_argument(input));
      }
    } else {
      input.skip();
    }
  }
  // Assembly that was written by hand may list more arguments than its segment has room for.
  for (Argument& argument : kernel.arguments) {
    argument.offset = std::min(argument.offset, kernel.arguments_size);
    const uint32_t room = kernel.arguments_size - argument.offset;
    if (argument.size > room && argument.is_pointer()) argument.value_kind = "by_value";
    argument.size = std::min(argument.size, room);
  }
  return kernel;
}

}  // namespace

std::vector<Kernel> read_metadata(std::string_view note, Budget& budget) {
  std::vector<Kernel> kernels;
  MessagePack input(note);
  for (uint64_t left = input.map(); left > 0; --left) {
    if (input.text() != "amdhsa.kernels") {
      input.skip();
      continue;
    }
    for (uint64_t count = input.array(); count > 0; --count) {
      kernels.push_back(read_kernel(input, budget));
    }
  }
  return kernels;
}

}  // namespace hsarr::code
