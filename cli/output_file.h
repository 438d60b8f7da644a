// A file that a command makes from a log. It is written under another name and then renamed, so a
// command that fails leaves what was there.
#pragma once

#include <filesystem>
#include <string>

namespace hsarr::cli {

// Every member throws std::runtime_error.
class OutputFile {
 public:
  // Refuses `input` itself, under any name, and anything but a regular file.
  OutputFile(const std::string& path, const std::string& input);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  // Where to write. Nothing is there yet.
  const std::string& draft() const { return draft_; }
  void commit();

  [[noreturn]] void fail(std::string_view cause) const;

 private:
  std::string name_;
  std::filesystem::path target_;
  std::string draft_;
};

}  // namespace hsarr::cli
