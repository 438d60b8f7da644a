// What a kernel's mangled name says: what to call it, and the types of its arguments.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hsarr::code {

// The whole of it, or the name itself if it is not mangled or cannot be read.
std::string demangled(std::string_view name);

// Without the result's type and the parameters, and with as many levels of template arguments as
// fit in a line of a report: `rocprim::detail::scan_kernel<config<...>, float*, plus<...>>`.
std::string short_name(std::string_view name);

// As they are declared. Empty if the name does not give them.
std::vector<std::string> parameter_types(std::string_view name);

// Whether a type is a number or a bool, each of whose bytes has a meaning.
bool is_arithmetic(std::string_view type);

}  // namespace hsarr::code
