// How real ROCr judges the simulator.
//
// The suite is one program that knows only the HSA API. It runs twice. On real ROCr, over the
// driver stand-in, every AGREE writes down what its expression gave. On the simulator, which is
// given the machine as that run's rocminfo printed it, the same AGREE must give the same. So a test
// says what to ask, and nobody has to guess the answer. What users rely on is also stated outright,
// with the usual EXPECT macros, and must hold on both.
//
// The one list of accepted differences is the table in docs/differences.md.
#pragma once

#include <gtest/gtest.h>
#include <hsarr/api/hsa.h>

#include <string>

// Shows a status by name.
void PrintTo(hsa_status_t status, std::ostream* stream);

namespace hsarr::conformance {

bool on_simulator();

// Writes an answer down, or compares it. A question is known by its test, its text and how often
// it was asked before.
void agree(const char* file, int line, const std::string& question, const std::string& answer);

// While one lives, answers belong to the named row of docs/differences.md. If the row names this
// release of ROCr then at least one of them must differ, and otherwise none may. With `only_where`,
// the row covers only the questions whose answer on ROCr contains that text.
class Difference {
 public:
  explicit Difference(const char* name, const char* only_where = "");
  ~Difference();
  Difference(const Difference&) = delete;
  Difference& operator=(const Difference&) = delete;
};

}  // namespace hsarr::conformance

#define AGREE_ON(question, ...) \
  ::hsarr::conformance::agree(__FILE__, __LINE__, question, testing::PrintToString(__VA_ARGS__))
#define AGREE(...) AGREE_ON(#__VA_ARGS__, __VA_ARGS__)
#define AGREE_EXCEPT(name, ...) (::hsarr::conformance::Difference(name), AGREE(__VA_ARGS__))

#define EXPECT_OK(...) EXPECT_EQ(__VA_ARGS__, HSA_STATUS_SUCCESS)
#define ASSERT_OK(...) ASSERT_EQ(__VA_ARGS__, HSA_STATUS_SUCCESS)
#define EXPECT_ERROR(call, error) \
  EXPECT_EQ(call, static_cast<hsa_status_t>(HSA_STATUS_ERROR_##error))
