// Reads large data back from a log, when it is needed: what devices wrote, and code objects.
#pragma once

#include <map>
#include <optional>

#include "core/log/chunk_stream.h"
#include "core/log/record.h"

namespace hsarr::log {

// The blobs that the piece for a code object lists.
std::vector<Hash> blobs_of_code(std::string_view piece);

// Each function gives nothing if the log lacks the bytes. A view lasts until the next call.
class BlobStore {
 public:
  // `positions` are a Reader's, and may still be growing. The file is opened now, since a replayed
  // program may change its folder or its user. Throws Error.
  BlobStore(const std::string& path, const std::map<Hash, Position>& positions)
      : positions_(positions), stream_(path) {}

  std::optional<std::string_view> blob(Hash hash);
  // The runs or the bytes of a Write event, which must outlive the view.
  std::optional<std::string_view> written(std::string_view inline_or_hash);
  std::optional<std::string> joined(std::string_view piece);

 private:
  const std::map<Hash, Position>& positions_;
  ChunkStream stream_;
  Message message_;
};

}  // namespace hsarr::log
