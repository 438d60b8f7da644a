#include "core/analysis/work/input.h"

#include "core/code/code_object.h"

namespace hsarr::analysis {

std::optional<std::string> Input::blob(log::Hash hash) {
  const auto found = reader_.blobs().find(hash);
  if (found == reader_.blobs().end()) return std::nullopt;
  if (!blob_stream_) blob_stream_.emplace(path_);
  return std::optional<std::string>(
      log::read_blob(*blob_stream_, found->second, hash, blob_message_));
}

std::optional<std::string> Input::code(std::string_view piece) {
  std::string bytes;
  for (const log::Hash hash : blobs_of_code(piece)) {
    const std::optional<std::string> part = blob(hash);
    if (!part) return std::nullopt;
    bytes += *part;
  }
  return bytes;
}

std::optional<std::string> Input::written(std::string_view inline_or_hash) {
  if (inline_or_hash.empty()) return std::nullopt;
  const std::string_view rest = inline_or_hash.substr(1);
  return inline_or_hash[0] == log::kInline ? std::string(rest) : blob(api::load<log::Hash>(rest));
}

bool shows_hip(const log::Record& call) {
  return call.entry->function == api::Function::hsa_executable_get_symbol_by_name &&
         code::is_hip_builtin(call.bytes(log::input_of(1)));
}

std::optional<log::Piece> piece_with_code(const api::FunctionInfo& function) {
  for (size_t i = 0; i < function.param_count; ++i) {
    const api::Extent extent = function.params()[i].extent;
    if (extent == api::Extent::code || extent == api::Extent::code_file) return log::input_of(i);
    if (extent == api::Extent::code_pointer) return log::output_of(i);
  }
  return std::nullopt;
}

std::vector<log::Hash> blobs_of_code(std::string_view piece) {
  return log::items_of<log::Hash>(piece.substr(std::min(piece.size(), sizeof(uint64_t))));
}

}  // namespace hsarr::analysis
