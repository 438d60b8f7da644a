# The suites, on the reference tool. A search forks a hundred times, which sanitizers make slow.
set(except "")
if(HSARR_SANITIZE)
  set(except "-*Order*:*IsRecycled*:*AnotherThreadS*:*AnotherThreadF*:*OnTwoThreads*:*OnceAnother*:*WhileItsKernel*")
endif()
hsarr_test_everywhere(hsarr_suites layering ADAPTER hsarr_tracer_adapter FILTER "Layering*")
hsarr_test_everywhere(hsarr_suites context ADAPTER hsarr_tracer_adapter FILTER "Contexts.*${except}")
hsarr_test_everywhere(hsarr_suites cid ADAPTER hsarr_tracer_adapter FILTER "Cid.*${except}")
hsarr_add_tests(hsarr_suites ADAPTER hsarr_tracer_adapter FILTER "CidManagerAlone.*" LABELS cid simulator)
# Without the searches of threads, which would only take the same time again.
if(NOT HSARR_SANITIZE)
  hsarr_add_tests(hsarr_suites ADAPTER hsarr_registered_adapter PREFIX registered. LABELS registered once
                  FILTER "-CidManagerAlone.*:*AnotherThreadS*:*AnotherThreadF*:*OnceAnother*:*OnTwoThreads*:*WhileItsKernel*")
  hsarr_add_tests(hsarr_suites ADAPTER hsarr_registered_adapter PREFIX closed_late. LABELS registered once
                  ENVIRONMENT TRACER_CLOSES_LATE=1 FILTER "Layering.Client*")
endif()
add_dependencies(hsarr_simulator_tests hsarr_suites hsarr_tracer_adapter)

# The proof that they can fail. All of broken_tracers.cmake goes into one copy of the tracer's
# source, each change behind a test of BROKEN_TRACER, so that they cost one compilation together.
set(source "")
foreach(file calls cid_manager dispatches sampling tool)
  set(path "${PROJECT_SOURCE_DIR}/fixtures/tracer/${file}.cpp")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
  file(READ "${path}" text)
  string(APPEND source "${text}")
endforeach()

function(run_broken name variant test)
  add_test(NAME "broken.${name}" COMMAND hsarr_suites "--gtest_filter=${test}")
  set_tests_properties("broken.${name}" PROPERTIES TIMEOUT 120 LABELS "broken;once"
    ENVIRONMENT "BROKEN_TRACER=${variant};HSARR_ADAPTER=$<TARGET_FILE:hsarr_broken_tracer>;${ARGN}"
    ENVIRONMENT_MODIFICATION "LD_LIBRARY_PATH=path_list_prepend:${HSARR_LIBRARY_DIR}/runtime")
endfunction()

# also(NAME ORIGINAL REPLACEMENT). ORIGINAL is a statement or an expression.
function(also name original replacement)
  string(FIND "${source}" "${original}" first)
  string(FIND "${source}" "${original}" last REVERSE)
  if(first EQUAL -1 OR NOT first EQUAL last)
    message(FATAL_ERROR "The broken tracer ${name} needs this to occur once in the tracer: ${original}")
  endif()
  set(either "(is_broken(\"${name}\") ? (${replacement}) : (${original}))")
  if(original MATCHES ";$")
    set(either "{ if (is_broken(\"${name}\")) { ${replacement} } else { ${original} } }")
  endif()
  string(REPLACE "${original}" "${either}" source "${source}")
  set(source "${source}" PARENT_SCOPE)
endfunction()

# broken(NAME ORIGINAL REPLACEMENT TEST REASON [BY_SEARCH | BY_THREADS]). TEST must fail and print
# REASON. The last two also demand that the default order, of events or of threads, passes.
function(broken name original replacement test reason)
  also(${name} "${original}" "${replacement}")
  set(source "${source}" PARENT_SCOPE)
  run_broken(${name} ${name} ${test})
  set_tests_properties(broken.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${reason}.*\\[  FAILED  \\] ${test}")
  if(ARGV5 STREQUAL "BY_SEARCH")
    run_broken(${name}.PassesInTheDefaultOrder ${name} ${test} HSARR_SCHEDULE=default)
  elseif(ARGV5 STREQUAL "BY_THREADS")
    run_broken(${name}.PassesInTheDefaultOrder ${name} ${test} HSARR_SCHEDULE=threads)
    file(APPEND "${thread_races}" "${name} ${test}\n")
  endif()
endfunction()

# For the benchmark.
set(thread_races "${CMAKE_CURRENT_BINARY_DIR}/thread_races.txt")
file(WRITE "${thread_races}" "")
include(broken_tracers.cmake)
run_broken(NoneIsCaughtWhenNoneIsChosen none "*" HSARR_SCHEDULE=default HSARR_SWEEP=none)

# On a log that real ROCr's own sampling code has made, under the sound tracer.
if(EXISTS "${HSARR_HSA_INCLUDE_DIR}/hsa/hsa_ven_amd_pc_sampling.h" AND NOT HSARR_SANITIZE)
  set(test Cid.IdsRetireByDeliveriesAloneAndAfterTheirSamples)
  set(log "${CMAKE_CURRENT_BINARY_DIR}/logs/${test}.hsarr")
  run_broken(ReleasesAfterOneImplicitFlush.InAReplay ReleasesAfterOneImplicitFlush ${test} "HSARR_TEST_LOG=${log}")
  set_tests_properties(broken.ReleasesAfterOneImplicitFlush.InAReplay PROPERTIES FIXTURES_REQUIRED "${log}" LABELS broken
    PASS_REGULAR_EXPRESSION "a sample arrived after its id, [0-9]+, had retired" SKIP_REGULAR_EXPRESSION "SKIPPED")
endif()

file(CONFIGURE OUTPUT broken_tracer.cpp CONTENT [[
// Generated from the tracer and tests/suites/broken_tracers.cmake.
#include <hsarr/api/hsa.h>
#include <cstdlib>
#include <mutex>
#include <string_view>
static bool is_broken(std::string_view name) { return name == std::getenv("BROKEN_TRACER"); }
static hsa_signal_t launches;
static std::recursive_mutex another_mutex;
@source@]] @ONLY)
hsarr_example_tool(hsarr_broken_tracer "${CMAKE_CURRENT_BINARY_DIR}/broken_tracer.cpp"
                   $<TARGET_OBJECTS:hsarr_tracer_wrappers> $<TARGET_OBJECTS:hsarr_tracer_adapter_objects>)
