# One program, run on the real ROCr and then on the simulator; answers.h explains.

add_library(conformance_counter MODULE counter.cpp)
target_link_libraries(conformance_counter PRIVATE hsarr_api)
target_link_options(conformance_counter PRIVATE LINKER:-z,nodelete)
add_library(conformance_tool MODULE tool.cpp)
foreach(priority 25 50)
  add_library(conformance_tool_${priority} MODULE tool.cpp)
  target_compile_definitions(conformance_tool_${priority} PRIVATE HSARR_PRIORITY=${priority})
endforeach()

add_executable(conformance
  answers.cpp runtime.cpp
  code_test.cpp copy_test.cpp image_test.cpp intercept_test.cpp memory_test.cpp queue_test.cpp
  sampling_test.cpp sharing_test.cpp signal_test.cpp system_test.cpp tool_test.cpp virtual_test.cpp)
target_link_libraries(conformance PRIVATE hsarr_real_runtime hsarr_test_kernels hsarr_test_support)
target_include_directories(conformance PRIVATE "${PROJECT_SOURCE_DIR}/core/api/include")

# Debian builds ROCr with its assertions, which end the process at some questions.
file(STRINGS "${HSARR_HSA_LIBRARY}" assertions REGEX "^__assert_fail" LIMIT_COUNT 1)
target_compile_definitions(conformance PRIVATE HSARR_ROCR_ASSERTS=$<NOT:$<STREQUAL:${assertions},>>)
# The old functions are part of the API too.
target_compile_options(conformance PRIVATE -O0 -Wno-deprecated-declarations)
target_link_options(conformance PRIVATE "LINKER:--export-dynamic-symbol=conformance_tool_*")
add_dependencies(conformance hsarr_standin hsarr_runtime hsarr_aqlprofile
  conformance_counter conformance_tool conformance_tool_25 conformance_tool_50)
add_dependencies(hsarr_simulator_tests conformance)

# Both back ends offer the aqlprofile extension only if they find its library.
file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/aqlprofile")
file(CREATE_LINK "${HSARR_LIBRARY_DIR}/runtime/libhsa-amd-aqlprofile64.so"
     "${CMAKE_CURRENT_BINARY_DIR}/aqlprofile/libhsa-amd-aqlprofile64.so" SYMBOLIC)

set(run "${CMAKE_CURRENT_SOURCE_DIR}/run")
set(HSARR_PLAIN_BUILD "" CACHE PATH "For a sanitizer build: a tested build of the same ROCm without one")
if(NOT HSARR_SANITIZE)
  add_test(NAME Conformance.RealRocr COMMAND "${run}" "${PROJECT_BINARY_DIR}" rocr)
  add_test(NAME Conformance.Docs
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check-docs" "${PROJECT_BINARY_DIR}")
  set_tests_properties(Conformance.Docs PROPERTIES FIXTURES_REQUIRED rocr_answers SKIP_RETURN_CODE 77)
  set(answering Conformance.RealRocr)
elseif(HSARR_PLAIN_BUILD)
  # ROCr itself breaks the sanitizers' rules, so its answers come from the other build.
  set(kept "${HSARR_PLAIN_BUILD}/tests/conformance")
  add_test(NAME Conformance.CopyAnswers
    COMMAND "${CMAKE_COMMAND}" -E copy "${kept}/answers.txt" "${kept}/rocminfo.txt" .)
  set(answering Conformance.CopyAnswers)
else()
  message(STATUS "hsarr: set HSARR_PLAIN_BUILD to run the conformance suite under a sanitizer")
  return()
endif()
set_tests_properties(${answering} PROPERTIES FIXTURES_SETUP rocr_answers TIMEOUT 300)

add_test(NAME Conformance.Simulator COMMAND "${run}" "${PROJECT_BINARY_DIR}" simulator)
set_tests_properties(Conformance.Simulator PROPERTIES
  FIXTURES_REQUIRED rocr_answers LABELS simulator TIMEOUT 300 SKIP_RETURN_CODE 77)
