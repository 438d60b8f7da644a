hsarr_test(record_test LABELS record
  SOURCES command_test.cpp device_test.cpp memory_test.cpp record_replay_test.cpp
          short_cuts_test.cpp test_launcher_test.cpp thread_rest_test.cpp tools_test.cpp
          "${PROJECT_SOURCE_DIR}/recorder/device/thread_rest.cpp")
add_dependencies(record_test hsarr hsarr_standin hsa_scenarios open_runtime table_host hsarr_test_kernels
  counting_tool moody_tool register registered_profiler hsarr_tracer)
# One test installs everything.
add_dependencies(record_test hsarr_suites hsarr_manual)
target_link_libraries(record_test PRIVATE hsarr_inspect hsarr_interpose)
target_compile_definitions(record_test PRIVATE CMAKE_PROGRAM="${CMAKE_COMMAND}")
if(TARGET hip_scenarios)
  add_dependencies(record_test hip_random hip_scenarios)
endif()
