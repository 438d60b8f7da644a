#include "tests/interpreter/assembler.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

namespace hsarr::test {
namespace {

Outcome run_llvm(const std::string& processor, const std::string& mode, const std::string& input) {
  const TemporaryFolder folder;
  write_file(folder / "in", input);
  return run({LLVM_MC, "-triple=amdgcn",
              "-mcpu=" + (processor == "gfx942" ? LLVM_CDNA3 : processor), "-show-encoding", mode,
              folder / "in"});
}

std::vector<Assembled> listed_in(const std::string& output) {
  constexpr std::string_view kMark = "; encoding: [";
  std::vector<Assembled> all;
  for (const std::string& line : lines_of(output)) {
    const size_t mark = line.find(kMark);
    if (mark == std::string::npos) continue;
    Assembled& one = all.emplace_back();
    one.text = line.substr(1, line.find_last_not_of(' ', mark - 1));
    for (size_t at = mark + kMark.size(); at < line.size(); at += 5)
      one.bytes += static_cast<char>(std::strtoul(&line[at], nullptr, 16));
  }
  return all;
}

}  // namespace

std::vector<Assembled> assemble(const std::string& processor, const Words& lines) {
  const Outcome outcome =
      run_llvm(processor, "-assemble", fmt::format("{}\n", fmt::join(lines, "\n")));
  std::set<size_t> refused;
  for (const std::string& line : lines_of(outcome.err)) {
    if (const size_t at = line.find("/in:"); at != line.npos && line.find("error") != line.npos)
      refused.insert(std::stoul(line.substr(at + 4)));
  }
  std::vector<Assembled> all = listed_in(outcome.out);
  for (const size_t number : refused) all.insert(all.begin() + number - 1, Assembled{});
  return all;
}

std::map<std::string, std::string> disassemble(const std::string& processor,
                                               const Words& encodings) {
  std::string input;
  for (const std::string& bytes : encodings) {
    input +=
        fmt::format("[{:#x}]\n", fmt::join(std::vector<uint8_t>(bytes.begin(), bytes.end()), ","));
  }
  std::map<std::string, std::string> texts;
  for (const auto& [text, bytes] : listed_in(run_llvm(processor, "-disassemble", input).out))
    texts[bytes] = text;
  return texts;
}

}  // namespace hsarr::test
