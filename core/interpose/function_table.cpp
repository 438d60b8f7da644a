#include "core/interpose/function_table.h"

namespace hsarr::interpose {

FunctionTable::FunctionTable(const HsaApiTable& root) {
  for (const Function function : api::served_functions()) {
    if (void** slot = api::find_slot(root, function)) (*this)[function] = *slot;
  }
}

void FunctionTable::add_loader() {
  api::LoaderTable loader{};
  (*this)(Function::hsa_system_get_major_extension_table, HSA_EXTENSION_AMD_LOADER, 1,
          sizeof loader, &loader);
  for (const Function function : api::served_functions()) {
    if (void** slot = api::find_slot(&loader, sizeof loader, function)) (*this)[function] = *slot;
  }
}

std::vector<Word> FunctionTable::list(Function iterate, Word parent) const {
  // A struct that holds one handle is passed exactly as the handle is.
  const auto collect = +[](Word handle, void* data) {
    static_cast<std::vector<Word>*>(data)->push_back(handle);
    return HSA_STATUS_SUCCESS;
  };
  std::vector<Word> handles;
  (*this)(iterate, parent, collect, &handles);
  return handles;
}

}  // namespace hsarr::interpose
