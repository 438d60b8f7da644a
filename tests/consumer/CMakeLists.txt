# A tool and its test, as a project to copy. With hsarr installed:
#   cmake -S . -B build && cmake --build build && ctest --test-dir build --output-on-failure
cmake_minimum_required(VERSION 3.22)
project(queue_counter LANGUAGES CXX)

find_package(hsarr REQUIRED)
find_package(GTest REQUIRED)
enable_testing()

add_library(queue_counter SHARED queue_counter.cpp)
target_link_libraries(queue_counter PRIVATE hsarr::rocm_headers)
# The runtime closes its tools inside hsa_shut_down, which may have yet to return through them.
target_link_options(queue_counter PRIVATE LINKER:-z,nodelete)

add_executable(queue_counter_test queue_counter_test.cpp)
target_link_libraries(queue_counter_test PRIVATE queue_counter hsarr::kit GTest::gmock_main)
hsarr_add_tests(queue_counter_test MACHINE mi250x TOOLS queue_counter)
