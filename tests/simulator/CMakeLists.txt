# One source makes several tools, which differ in name and in what they export.
foreach(variant IN ITEMS first second ranked profiler)
  add_library(simulator_tool_${variant} MODULE tool.cpp)
  target_compile_definitions(simulator_tool_${variant} PRIVATE
    TOOL_NAME="${variant}" TOOL_IS_${variant})
  target_link_libraries(simulator_tool_${variant} PRIVATE hsarr_rocm_headers)
  target_include_directories(simulator_tool_${variant} PRIVATE "${PROJECT_SOURCE_DIR}/core/api/include")
  list(APPEND helpers simulator_tool_${variant})
endforeach()

add_executable(simulator_reload reload.cpp)
target_link_libraries(simulator_reload PRIVATE ${CMAKE_DL_LIBS})

# Tests are found in the text of the SOURCES, so these go there only if the headers have the functions.
file(STRINGS "${HSARR_HSA_INCLUDE_DIR}/hsa/hsa_api_trace.h" newest_tests REGEX hsa_amd_queue_create_fn)
if(newest_tests)
  set(newest_tests newest_api_test.cpp)
endif()

hsarr_test(simulator_test
  SOURCES lifecycle_test.cpp ${newest_tests} queue_test.cpp scheduler_test.cpp watchdog_test.cpp
  LIBRARIES hsarr_runtime hsarr_api ${CMAKE_DL_LIBS} LABELS simulator)
target_sources(simulator_test PRIVATE newest_api_test.cpp simulator.cpp)
target_compile_definitions(simulator_test PRIVATE
  REAL_RUNTIME="${HSARR_HSA_LIBRARY}" DROP_IN="$<TARGET_FILE:hsarr_runtime>" NM="${CMAKE_NM}")
add_dependencies(simulator_test ${helpers} simulator_reload)
