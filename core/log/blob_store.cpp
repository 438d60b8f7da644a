#include "core/log/blob_store.h"

#include "core/log/reader.h"

namespace hsarr::log {

std::vector<Hash> blobs_of_code(std::string_view piece) {
  return items_of<Hash>(piece.substr(std::min(piece.size(), sizeof(uint64_t))));
}

std::optional<std::string_view> BlobStore::blob(Hash hash) {
  const auto found = positions_.find(hash);
  if (found == positions_.end()) return std::nullopt;
  return read_blob(stream_, found->second, hash, message_);
}

std::optional<std::string_view> BlobStore::written(std::string_view inline_or_hash) {
  if (inline_or_hash.empty()) return std::nullopt;
  const std::string_view rest = inline_or_hash.substr(1);
  return inline_or_hash[0] == kInline ? rest : blob(api::load<Hash>(rest));
}

std::optional<std::string> BlobStore::joined(std::string_view piece) {
  std::string bytes;
  for (const Hash hash : blobs_of_code(piece)) {
    const std::optional<std::string_view> part = blob(hash);
    if (!part) return std::nullopt;
    bytes += *part;
  }
  return bytes;
}

}  // namespace hsarr::log
