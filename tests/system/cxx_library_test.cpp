// hsarr's preloaded libraries must not give a program an older libstdc++ than its own.
#include <gtest/gtest.h>

#include <filesystem>

#include "tests/support/standin.h"

namespace hsarr::test {
namespace {

namespace fs = std::filesystem;

// Copies the program to where its library finds a copy of the system's libstdc++ under this
// version.
fs::path install(const TemporaryFolder& folder, const std::string& version) {
  const std::string program = build_path("tests/system/cxx_user");
  fs::path own = fs::canonical(folder.path()) / "own" / ("libstdc++.so." + version);
  fs::create_directory(own.parent_path());
  fs::copy(lines_of(run({program}).out).at(0), own);
  fs::create_symlink(own, own.parent_path() / "libstdc++.so.6");
  fs::copy(program, folder.path());
  fs::copy(build_path("tests/system/libcxx_user.so"), folder.path());
  return own;
}

TEST(CxxLibrary, AProgramKeepsItsNewerOne) {
  const TemporaryFolder folder;
  const std::string own = install(folder, "6.0.999").string() + '\n';
  const Words program{"env", folder / "cxx_user"};
  ASSERT_EQ(run(program).out, own);
  EXPECT_EQ(run(Words{hsarr(), "run", "--"} + program).out, own);
  EXPECT_EQ(run(Words{hsarr(), "record", "-o", folder / "log", "--"} + program).out, own);
}

TEST(CxxLibrary, AnOlderOneIsNotForcedOnHsarr) {
  const TemporaryFolder folder;
  const std::string own = install(folder, "6.0.9").string() + '\n';
  const Outcome outcome = run({hsarr(), "run", "--", folder / "cxx_user"});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_NE(outcome.out, own);
}

}  // namespace
}  // namespace hsarr::test
