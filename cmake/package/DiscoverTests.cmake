# Run by CTest, with the variables that hsarr_add_tests wrote.
cmake_policy(PUSH)
cmake_policy(VERSION 3.22)

if(arg_FILTER STREQUAL "")
  set(arg_FILTER "*")
endif()
execute_process(COMMAND "${program}" --gtest_list_tests "--gtest_filter=${arg_FILTER}"
                OUTPUT_VARIABLE listing ERROR_QUIET RESULT_VARIABLE status)
string(REGEX REPLACE " *#[^\n]*" "" listing "${listing}")
string(REPLACE "\n" ";" lines "${listing}")

# HSA_TOOLS_LIB splits on spaces.
if(arg_TOOLS)
  list(TRANSFORM arg_TOOLS REPLACE "([ \"\\\\])" "\\\\\\1")
  list(JOIN arg_TOOLS " " tools)
  list(APPEND environment "HSA_TOOLS_LIB=${tools}")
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
    set_tests_properties("${arg_PREFIX}${test}" PROPERTIES TIMEOUT 120 LABELS "${arg_LABELS}"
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
