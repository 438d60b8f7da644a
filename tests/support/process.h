// Running programs from tests, in folders that clean up after themselves.
#pragma once

#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace hsarr::test {

using Words = std::vector<std::string>;

// Joins command lines: `Words{hsarr(), "run", "--"} + program`.
Words operator+(Words first, const Words& second);

struct Outcome {
  int status = 0;  // as a shell reports it: 128 plus the number of a fatal signal
  std::string out;
  std::string err;
};
std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

// Runs a command to its end. Start it with `env VAR=value` to change its environment.
Outcome run(const Words& command, std::string_view input = {});

inline std::string source_path(const std::string& path) { return HSARR_SOURCE_DIR "/" + path; }
inline std::string build_path(const std::string& path) { return HSARR_BUILD_DIR "/" + path; }
inline std::string hsarr() { return build_path("bin/hsarr"); }

std::string read_file(const std::string& path);
void write_file(const std::string& path, std::string_view contents);
Words lines_of(std::string_view text);

class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

}  // namespace hsarr::test
