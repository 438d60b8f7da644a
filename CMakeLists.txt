cmake_minimum_required(VERSION 3.25)
project(hsarr VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Record, replay and simulate AMD's ROCm HSA runtime")

option(HSARR_BUILD_TESTS "Build the tests and their fixtures" ${PROJECT_IS_TOP_LEVEL})
option(HSARR_BUILD_BENCHMARKS "Build the benchmarks" ${HSARR_BUILD_TESTS})
option(HSARR_WERROR "Treat compiler warnings as errors" OFF)
set(HSARR_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined or thread")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1" CACHE STRING "" FORCE)
endif()

include(cmake/Rocm.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

add_subdirectory(core)
add_subdirectory(recorder)
add_subdirectory(mock_hsa)
add_subdirectory(replayer)
add_subdirectory(cli)
add_subdirectory(fixtures)
include(cmake/Package.cmake)

if(HSARR_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(HSARR_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
include(cmake/Batches.cmake)
