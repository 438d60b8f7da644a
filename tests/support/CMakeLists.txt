add_library(hsarr_test_support STATIC process.cpp)
target_link_libraries(hsarr_test_support PUBLIC GTest::gmock fmt::fmt)
target_compile_definitions(hsarr_test_support PUBLIC
  HSARR_SOURCE_DIR="${PROJECT_SOURCE_DIR}" HSARR_BUILD_DIR="${PROJECT_BINARY_DIR}")
