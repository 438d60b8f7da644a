#include "recorder/calls/contents.h"

#include <sys/stat.h>
#include <unistd.h>

#include "core/interpose/device_map.h"

namespace hsarr::recorder {
namespace {

// `read(offset, buffer, size)` returns how many bytes it read.
template <class Read>
std::string store(log::LogFile& file, uint64_t size, const Read& read) {
  const int saved_errno = errno;
  std::string piece(api::bytes_of(size));
  std::string buffer;
  for (uint64_t done = 0; done < size && !piece.empty(); done += buffer.size()) {
    buffer.resize(std::min<uint64_t>(size - done, log::kBlobBytes));
    if (read(done, buffer.data(), buffer.size()) == std::ssize(buffer)) {
      piece += api::bytes_of(file.add_blob(buffer));
    } else {
      note_gap("a code object could not be read");
      piece.clear();
    }
  }
  errno = saved_errno;
  return piece;
}

// The runtime does not read a code object when it makes a reader, so a wrong size must not crash
// the program here.
std::string store_memory(log::LogFile& file, Word address, uint64_t size) {
  if (address == 0) return {};
  return store(file, size, [&](uint64_t offset, char* to, size_t count) {
    return interpose::read_safely(address + offset, to, count) ? ssize_t(count) : -1;
  });
}

std::string store_file(log::LogFile& file, const api::FunctionInfo& function, const Word* args,
                       int descriptor) {
  struct stat status {};
  if (fstat(descriptor, &status) != 0) return {};
  const std::optional<size_t> offset = function.find_param("offset");
  const std::optional<size_t> size = function.find_param("size");
  const uint64_t start = offset ? args[*offset] : 0;
  return store(file, size ? args[*size] : status.st_size, [&](uint64_t at, char* to, size_t count) {
    return pread(descriptor, to, count, static_cast<off_t>(start + at));
  });
}

}  // namespace

std::string store_code(log::LogFile& file, const api::FunctionInfo& function, const Word* args,
                       size_t param) {
  const api::Param& described = function.params()[param];
  switch (described.extent) {
    case api::Extent::code:
      return store_memory(file, args[param], args[described.related]);
    case api::Extent::code_pointer:
      return store_memory(file, *api::from_word<const Word*>(args[param]),
                          *api::from_word<const size_t*>(args[described.related]));
    default:
      return store_file(file, function, args, static_cast<int>(args[param]));
  }
}

}  // namespace hsarr::recorder
