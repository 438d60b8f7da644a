find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

add_subdirectory(support)

# The sanitizer builds run only the tests that are labelled "simulator", and those labelled "record",
# "exact" or "stored". These two build what each kind needs.
add_custom_target(hsarr_simulator_tests)
add_custom_target(hsarr_recording_tests)

# hsarr_test(NAME SOURCES ... [LIBRARIES ...] [LABELS ...] [ENVIRONMENT VAR=value ...])
# A GoogleTest program whose tests each run in a process of their own.
function(hsarr_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;LABELS;ENVIRONMENT")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} hsarr_test_support GTest::gtest_main)
  # Optimising test code only costs build time.
  target_compile_options(${name} PRIVATE -O0)
  gtest_add_tests(TARGET ${name} TEST_LIST tests)
  set_tests_properties(${tests} PROPERTIES TIMEOUT 120 LABELS "${arg_LABELS}"
                       FAIL_REGULAR_EXPRESSION "Running 0 tests"
                       ENVIRONMENT "${arg_ENVIRONMENT}" SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]")
  if("simulator" IN_LIST arg_LABELS)
    add_dependencies(hsarr_simulator_tests ${name})
  elseif(arg_LABELS MATCHES "(^|;)(record|exact|stored)(;|$)")
    add_dependencies(hsarr_recording_tests ${name})
  endif()
endfunction()

add_subdirectory(architecture)
add_subdirectory(api)
add_subdirectory(conformance)
add_subdirectory(standin)
add_subdirectory(simulator_memory)
add_subdirectory(hip)
add_subdirectory(machine)
add_subdirectory(system)
add_subdirectory(ipc)
add_subdirectory(log)
add_subdirectory(fuzz)
add_subdirectory(record)
add_subdirectory(verdicts)
add_subdirectory(durability)
add_subdirectory(exact)
add_subdirectory(stored)
add_subdirectory(readers)
add_subdirectory(simulator)
add_subdirectory(faults)
add_subdirectory(kit)
add_subdirectory(suites)
add_subdirectory(package)
add_subdirectory(docs)
add_subdirectory(gpu)
