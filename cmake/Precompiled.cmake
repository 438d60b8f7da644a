# Precompiled headers, which take about a quarter off a clean build. Targets can share one only if
# they are compiled alike, so there is one for the libraries and one for the tests.

# hsarr_share_headers(NAME HEADERS ... [OPTIONS ...] [LIBRARIES ...] TARGETS ...)
function(hsarr_share_headers name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;OPTIONS;LIBRARIES;TARGETS")
  set(options -fPIC -pthread ${arg_OPTIONS})
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL "${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp")
  target_compile_options(${name} PRIVATE ${options})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  target_precompile_headers(${name} PRIVATE ${arg_HEADERS})
  foreach(target IN LISTS arg_TARGETS)
    if(TARGET ${target})
      target_compile_options(${target} PRIVATE ${options})
      target_precompile_headers(${target} REUSE_FROM ${name})
    endif()
  endforeach()
endfunction()

hsarr_share_headers(hsarr_library_headers
  HEADERS <algorithm> <atomic> <chrono> <condition_variable> <deque> <functional> <map> <memory>
          <mutex> <optional> <set> <span> <string> <vector>
  TARGETS hsarr_code_object hsarr_machine hsarr_log hsarr_capture hsarr_simulator hsarr_recorder
          hsarr_replayer)

if(HSARR_BUILD_TESTS)
  get_property(test_programs GLOBAL PROPERTY HSARR_TEST_PROGRAMS)
  find_package(GTest REQUIRED)
  hsarr_share_headers(hsarr_test_headers HEADERS <gmock/gmock.h> OPTIONS -O0 LIBRARIES GTest::gmock
    TARGETS ${test_programs} conformance kit_test hsarr_suites)
endif()
