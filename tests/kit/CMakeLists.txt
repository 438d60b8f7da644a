# hsarr_test_everywhere(TARGET LABEL [ARGUMENT...]) runs the same tests on the simulator, on real
# ROCr, and on logs that were recorded there. Real ROCr gets a GPU if there is one.
function(hsarr_test_everywhere target label)
  set(launcher "")
  if(NOT EXISTS /dev/kfd)
    set(launcher "${PROJECT_BINARY_DIR}/fixtures/kfd_standin/with-standin" --gpus 2 --)
  endif()
  set(logs "${CMAKE_CURRENT_BINARY_DIR}/logs")
  hsarr_add_tests(${target} MACHINE mi250x PREFIX simulator. LABELS ${label} simulator ${ARGN})
  hsarr_add_tests(${target} REAL PREFIX real. LABELS ${label} LAUNCHER ${launcher} ${ARGN})
  hsarr_add_tests(${target} RECORD "${logs}" PREFIX record. LABELS ${label} LAUNCHER ${launcher} ${ARGN})
  hsarr_add_tests(${target} LOG "${logs}" PREFIX replay. LABELS ${label} ${ARGN})
endfunction()

add_executable(kit_test example_tools_test.cpp kit_test.cpp profilers_test.cpp search_test.cpp)
target_link_libraries(kit_test PRIVATE hsarr_kit hsarr_gpu_numbering hsarr_linked_tool
                      hsarr_test_support GTest::gtest_main)
target_compile_options(kit_test PRIVATE -O0)
target_compile_definitions(kit_test PRIVATE TRACER="$<TARGET_FILE:hsarr_tracer>"
                           GPU_NUMBERING="$<TARGET_FILE:hsarr_gpu_numbering>")
add_dependencies(kit_test hsarr_tracer)
add_dependencies(hsarr_simulator_tests kit_test)

hsarr_test_everywhere(kit_test kit FILTER "Kit.*")
hsarr_test_everywhere(kit_test layering FILTER "ExampleTools.*")
hsarr_add_tests(kit_test LABELS kit simulator FILTER "-Kit.*:ExampleTools.*")

# The tests on logs would all pass on the simulator too, so this shows that they read their logs.
add_test(NAME Kit.ReadsTheLogThatItsVariableNames COMMAND kit_test "--gtest_filter=ExampleTools.Numbering*")
set_tests_properties(Kit.ReadsTheLogThatItsVariableNames PROPERTIES LABELS kit TIMEOUT 120
  ENVIRONMENT "HSARR_TEST_LOG=${CMAKE_CURRENT_SOURCE_DIR}/CMakeLists.txt"
  ENVIRONMENT_MODIFICATION "LD_LIBRARY_PATH=path_list_prepend:${HSARR_LIBRARY_DIR}/runtime"
  PASS_REGULAR_EXPRESSION "not an? (hsarr )?log")
