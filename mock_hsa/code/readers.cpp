// Code object readers. Like ROCr's, they look at the bytes only when these are loaded.
#include <unistd.h>

#include <cerrno>

#include "mock_hsa/code/loader.h"
#include "mock_hsa/code/uri.h"
#include "mock_hsa/runtime/simulated.h"

namespace hsarr::mock {
namespace {

hsa_status_t add_reader(Source source, hsa_code_object_reader_t* handle) {
  const Locked runtime;
  auto& reader = runtime->objects.add(std::make_unique<Reader>());
  reader.source = std::move(source);
  *handle = reader.as<hsa_code_object_reader_t>();
  return HSA_STATUS_SUCCESS;
}

// A size of 0 means the rest of the file.
Source read_source(hsa_file_t file, size_t offset, size_t size) {
  require(file != -1, "the descriptor is -1");
  const off_t end = lseek(file, 0, SEEK_END);
  require(end >= 0, "the descriptor is not that of an open file", HSA_STATUS_ERROR_INVALID_FILE);
  require(offset < static_cast<size_t>(end), "the file ends before the code object begins",
          HSA_STATUS_ERROR_INVALID_CODE_OBJECT);
  const size_t rest = end - offset;
  size = size == 0 ? rest : std::min(size, rest);
  require(size <= code::kMaxFileSize, "the code object is larger than 4 GiB",
          HSA_STATUS_ERROR_INVALID_FILE);
  auto bytes = std::make_shared<std::string>(size, '\0');
  for (size_t done = 0; done < size;) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        pread(file, bytes->data() + done, size - done, static_cast<off_t>(offset + done)));
    require(count > 0, "the file cannot be read", HSA_STATUS_ERROR_INVALID_FILE);
    done += count;
  }
  return {*bytes, uri_of_file(file, offset, *bytes, size == static_cast<size_t>(end)), bytes};
}

}  // namespace

hsa_status_t simulated::hsa_code_object_reader_create_from_file(hsa_file_t file,
                                                                hsa_code_object_reader_t* handle) {
  require_open();
  require(handle, "the pointer for the reader is null");
  return add_reader(read_source(file, 0, 0), handle);
}

hsa_status_t simulated::hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size(
    hsa_file_t file, size_t offset, size_t size, hsa_code_object_reader_t* handle) {
  require_open();
  require(handle, "the pointer for the reader is null");
  require(size != 0, "the size is 0", HSA_STATUS_ERROR_INVALID_CODE_OBJECT);
  return add_reader(read_source(file, offset, size), handle);
}

hsa_status_t simulated::hsa_code_object_reader_create_from_memory(
    const void* data, size_t size, hsa_code_object_reader_t* handle) {
  require_open();
  require(data && size != 0 && handle, "a pointer is null, or the size is 0");
  const std::string_view bytes(static_cast<const char*>(data), size);
  return add_reader({bytes, uri_of_memory(bytes)}, handle);
}

hsa_status_t simulated::hsa_code_object_reader_destroy(hsa_code_object_reader_t handle) {
  const Locked runtime;
  runtime->objects.destroy(runtime->objects.get<Reader>(handle));
  return HSA_STATUS_SUCCESS;
}

}  // namespace hsarr::mock
