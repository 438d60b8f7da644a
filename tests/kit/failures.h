// For testing code whose job is to fail tests.
#pragma once

#include <gtest/gtest-spi.h>

#include <functional>
#include <string>

namespace hsarr::kit {

// The failures that `code` reports, which then do not count against the current test.
inline std::string failures_of(const std::function<void()>& code) {
  testing::TestPartResultArray results;
  {
    const testing::ScopedFakeTestPartResultReporter reporter(&results);
    code();
  }
  std::string messages;
  for (int i = 0; i < results.size(); ++i) {
    messages.append(results.GetTestPartResult(i).message()).push_back('\n');
  }
  return messages;
}

inline std::string error_of(const std::function<void()>& code) {
  try {
    code();
  } catch (const std::exception& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

}  // namespace hsarr::kit
