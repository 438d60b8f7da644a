#include "core/analysis/work/input.h"

#include "core/code/code_object.h"

namespace hsarr::analysis {

bool shows_hip(const log::Record& call) {
  return call.entry->function == api::Function::hsa_executable_get_symbol_by_name &&
         code::is_hip_builtin(call.input("symbol_name"));
}

std::optional<log::Piece> piece_with_code(const api::FunctionInfo& function) {
  for (size_t i = 0; i < function.param_count; ++i) {
    const api::Extent extent = function.params()[i].extent;
    if (extent == api::Extent::code || extent == api::Extent::code_file) return log::input_of(i);
    if (extent == api::Extent::code_pointer) return log::output_of(i);
  }
  return std::nullopt;
}

}  // namespace hsarr::analysis
