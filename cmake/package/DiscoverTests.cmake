# Run by CTest, with the variables that hsarr_add_tests wrote.
cmake_policy(PUSH)
cmake_policy(VERSION 3.22)

if(arg_FILTER STREQUAL "")
  set(arg_FILTER "*")
endif()
if(arg_TIMEOUT STREQUAL "")
  set(arg_TIMEOUT 120)
endif()
# The program must find its libraries as its tests will, but no tool is loaded for the listing.
set(library_path "$ENV{LD_LIBRARY_PATH}")
foreach(setting IN LISTS environment modifications)
  if(setting MATCHES "^LD_LIBRARY_PATH=path_list_prepend:(.*)")
    string(JOIN ":" library_path "${CMAKE_MATCH_1}" ${library_path})
  elseif(setting MATCHES "^LD_LIBRARY_PATH=(.*)")
    set(library_path "${CMAKE_MATCH_1}")
  endif()
endforeach()
execute_process(COMMAND env "LD_LIBRARY_PATH=${library_path}"
                        "${program}" --gtest_list_tests "--gtest_filter=${arg_FILTER}"
                OUTPUT_VARIABLE listing ERROR_QUIET RESULT_VARIABLE status)
string(REGEX REPLACE " *#[^\n]*" "" listing "${listing}")
string(REPLACE "\n" ";" lines "${listing}")

# HSA_TOOLS_LIB splits on spaces.
if(arg_TOOLS)
  list(TRANSFORM arg_TOOLS REPLACE "([ \"\\\\])" "\\\\\\1")
  list(JOIN arg_TOOLS " " tools)
  list(APPEND environment "HSA_TOOLS_LIB=${tools}" HSA_TOOLS_ROCPROFILER_V1_TOOLS=1)
endif()
if(arg_RECORD)
  file(MAKE_DIRECTORY "${arg_RECORD}")
endif()

set(found FALSE)
foreach(line IN LISTS lines)
  if(line MATCHES "^([^ ]+\\.)$")
    set(suite "${CMAKE_MATCH_1}")
  elseif(line MATCHES "^  ([^ ]+)$")
    set(found TRUE)
    set(test "${suite}${CMAKE_MATCH_1}")
    string(REPLACE "/" "." log "${test}.hsarr")
    set(record "")
    if(arg_RECORD)
      set(record "${recorder}" record -o "${arg_RECORD}/${log}" --)
    endif()
    add_test("${arg_PREFIX}${test}" ${arg_LAUNCHER} ${record} "${program}" "--gtest_filter=${test}")
    set_tests_properties("${arg_PREFIX}${test}" PROPERTIES TIMEOUT "${arg_TIMEOUT}" LABELS "${arg_LABELS}"
      ENVIRONMENT "${environment}" ENVIRONMENT_MODIFICATION "${modifications}"
      SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]")
    # A test that replays from a folder waits for the test that records there, if there is one.
    if(arg_RECORD)
      set_tests_properties("${arg_PREFIX}${test}" PROPERTIES FIXTURES_SETUP "${arg_RECORD}/${log}")
    elseif(arg_LOG)
      set_tests_properties("${arg_PREFIX}${test}" PROPERTIES FIXTURES_REQUIRED "${arg_LOG}/${log}")
    endif()
    if(test MATCHES "(^|[./])DISABLED_")
      set_tests_properties("${arg_PREFIX}${test}" PROPERTIES DISABLED TRUE)
    endif()
  endif()
endforeach()

# Finding nothing must not look like success. This test fails, and shows why.
if(NOT found OR NOT status EQUAL 0)
  cmake_path(GET program FILENAME name)
  add_test("${arg_PREFIX}${name}.HasNoTestsOrWasNotBuilt" "${program}" --gtest_list_tests
           "--gtest_filter=${arg_FILTER}")
  set_tests_properties("${arg_PREFIX}${name}.HasNoTestsOrWasNotBuilt" PROPERTIES
                       LABELS "${arg_LABELS}" FAIL_REGULAR_EXPRESSION ".*")
endif()

cmake_policy(POP)
