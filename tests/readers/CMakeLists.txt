hsarr_test(readers_test LIBRARIES hsarr_analysis nlohmann_json::nlohmann_json LABELS readers
  SOURCES check_test.cpp diff_test.cpp export_test.cpp printing_test.cpp trim_test.cpp)
add_dependencies(readers_test hsarr hsarr_standin hsa_scenarios hsarr_test_kernels hsarr_tracer)
if(TARGET hip_scenarios)
  add_dependencies(readers_test hip_scenarios)
endif()
