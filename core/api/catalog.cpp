#include <hsarr/api/catalog.h>
#include <hsarr/api/hsa.h>

#include <initializer_list>
#include <stdexcept>

namespace hsarr::api {
namespace {

using enum Type;
using enum Function;
using enum Effect;
using Name = std::string_view;

// A parameter as functions.def writes it, with the related parameter still a name.
struct Draft {
  Param param;
  Name related;
  Domain domain = Domain::none;
  uint32_t effects = 0;  // if set, this is no parameter
};

// Makes the words `reads`, `out` and `updates`.
struct Pointer {
  Role role;

  constexpr Draft operator()(Name name, Type type, Extent extent = Extent::one,
                             Name related = {}) const {
    return {{name, role, type, extent}, related};
  }
  constexpr Draft operator()(Name name, Type type, Name counter) const {
    return (*this)(name, type, Extent::counted, counter);
  }
};
// NOLINTBEGIN(readability-identifier-naming): they read as functions.
constexpr Pointer reads{Role::in};
constexpr Pointer out{Role::out};
constexpr Pointer updates{Role::in_out};
// NOLINTEND(readability-identifier-naming)

constexpr Draft in(Name name, Type type) { return {{name, Role::in, type}}; }
constexpr Draft text(Name name) { return reads(name, character, Extent::text); }
constexpr Draft destroys(Name name, Type type) { return {{name, Role::destroys, type}}; }
constexpr Draft creates(Name name, Type type, Name size = {}) {
  return {{name, Role::creates, type, Extent::one}, size};
}
constexpr Draft asks(Name name, Domain domain) { return {{name, Role::in, attribute}, {}, domain}; }
constexpr Draft answer(Name name) { return out(name, byte, Extent::attribute, "attribute"); }
constexpr Draft data(Name name) { return {{name, Role::user_data, opaque}}; }
constexpr Draft calls(Name name, Function callback) {
  return {{name, Role::callback, opaque, Extent::value, 0, callback}};
}

template <class... Effects>
constexpr Draft does(Effects... effects) {
  return {.effects = ((1U << static_cast<unsigned>(effects)) | ...)};
}

constexpr uint8_t find_draft(Name name, std::initializer_list<Draft> drafts) {
  for (const Draft& draft : drafts) {
    if (draft.param.name == name) return &draft - drafts.begin();
  }
  throw std::logic_error("an entry refers to a parameter that it does not have");
}

constexpr FunctionInfo entry(Name name, Table table, Kind kind, Type result,
                             std::initializer_list<Draft> drafts) {
  FunctionInfo function{name, table, kind, result};
  for (const Draft& draft : drafts) {
    function.effects |= draft.effects;
    if (draft.effects != 0) continue;
    Param& param = function.param_storage.at(function.param_count++);
    param = draft.param;
    if (!draft.related.empty()) param.related = find_draft(draft.related, drafts);
    if (draft.domain != Domain::none) function.domain = draft.domain;
  }
  return function;
}

constexpr FunctionInfo kFunctions[] = {
#define HSARR_FUNCTION(name, table, kind, result, ...) \
  entry(#name, Table::table, Kind::kind, result, {__VA_ARGS__}),
#define HSARR_CALLBACK(name, signature, result, ...) \
  entry(#name, Table::callback, Kind::live, result, {__VA_ARGS__}),
#include <hsarr/api/functions.def>
// After the functions.
#include <hsarr/api/callbacks.def>
#undef HSARR_FUNCTION
#undef HSARR_CALLBACK
};

}  // namespace

const FunctionInfo& info(Function function) { return kFunctions[index_of(function)]; }

std::optional<Function> find_function(std::string_view name) {
  for (const FunctionInfo& function : kFunctions) {
    if (function.name == name) return static_cast<Function>(&function - kFunctions);
  }
  return std::nullopt;
}

std::optional<size_t> FunctionInfo::find_param(std::string_view param_name) const {
  for (size_t i = 0; i < param_count; ++i) {
    if (param_storage[i].name == param_name) return i;
  }
  return std::nullopt;
}

std::optional<size_t> FunctionInfo::find_param(Role role) const {
  for (size_t i = 0; i < param_count; ++i) {
    if (param_storage[i].role == role) return i;
  }
  return std::nullopt;
}

bool FunctionInfo::succeeded(Word call_result) const {
  // The only 32-bit results are those of wait_any and wait_all, which give this on a timeout.
  if (result == u32) return call_result != UINT32_MAX;
  return result != status || call_result == HSA_STATUS_SUCCESS ||
         call_result == HSA_STATUS_INFO_BREAK || call_result == HSA_STATUS_CU_MASK_REDUCED;
}

}  // namespace hsarr::api
