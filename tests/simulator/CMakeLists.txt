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

hsarr_test(simulator_test
  SOURCES lifecycle_test.cpp newest_api_test.cpp queue_test.cpp sample_replay_test.cpp scheduler_test.cpp
          watchdog_test.cpp
  LIBRARIES hsarr_runtime hsarr_api ${CMAKE_DL_LIBS} LABELS simulator)
target_sources(simulator_test PRIVATE simulator.cpp "${PROJECT_SOURCE_DIR}/mock_hsa/device/sample_replay.cpp")
target_compile_definitions(simulator_test PRIVATE
  REAL_RUNTIME="${HSARR_HSA_LIBRARY}" DROP_IN="$<TARGET_FILE:hsarr_runtime>" NM="${CMAKE_NM}")
add_dependencies(simulator_test ${helpers} simulator_reload)
