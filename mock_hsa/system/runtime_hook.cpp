// Gives the drop-in to a program that opens ROCr by its full path, or under another file name.
// Our aqlprofile is preloaded too, and is given in the same way.
//
// A library that is already loaded wins only when it is asked for by its SONAME. Symbols that the
// loader binds go to the drop-in anyway, but those from dlsym come from the file that was opened.
#include <dlfcn.h>

#include <cerrno>
#include <cstdlib>

#include "core/base/libraries.h"
#include "core/base/tail_hook.h"
#include "core/base/text.h"
#include "core/code/shared_object.h"

namespace hsarr::mock {
namespace {

bool is_file_of_rocr(const std::string& path) {
  return code::SharedObject(path).defines_version(kRocrSymbolVersion);
}

std::string_view file_name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// By its name it need not exist, as on a machine with no ROCm.
bool means_rocr(std::string_view path) {
  if (file_name_of(path).starts_with("libhsa-runtime64")) return true;
  if (path.find('/') != std::string_view::npos) return is_file_of_rocr(std::string(path));
  const char* search_path = std::getenv("LD_LIBRARY_PATH");
  for (std::string_view rest = search_path ? search_path : ""; !rest.empty();) {
    if (is_file_of_rocr(std::string(take_until(rest, ':')).append("/").append(path))) return true;
  }
  return false;
}

}  // namespace

extern "C" [[gnu::used, gnu::visibility("hidden")]] void* hsarr_choose_library(const char** path) {
  const int saved_errno = errno;
  if (*path && means_rocr(*path)) *path = "libhsa-runtime64.so.1";
  if (*path && file_name_of(*path).starts_with("libhsa-amd-aqlprofile64.so"))
    *path = "libhsa-amd-aqlprofile64.so.1";
  errno = saved_errno;
  return dlsym(RTLD_NEXT, "dlopen");
}

}  // namespace hsarr::mock

HSARR_TAIL_HOOK(dlopen, hsarr_choose_library);
