# A project that knows hsarr only as an installed package:
#   cmake -S tests/consumer -B /tmp/consumer -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.22)
project(queue_counter LANGUAGES CXX)

find_package(hsarr REQUIRED)
find_package(GTest REQUIRED)
enable_testing()

add_library(queue_counter SHARED queue_counter.cpp)
target_link_libraries(queue_counter PRIVATE hsarr::rocm_headers)
target_link_options(queue_counter PRIVATE LINKER:-z,nodelete)

add_executable(queue_counter_test queue_counter_test.cpp)
target_link_libraries(queue_counter_test PRIVATE queue_counter hsarr::kit GTest::gmock_main)
hsarr_add_tests(queue_counter_test MACHINE mi250x TOOLS queue_counter)
