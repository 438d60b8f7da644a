add_library(farewell SHARED farewell.cpp)
target_link_libraries(farewell PUBLIC hsarr_real_runtime)
add_executable(mortal mortal.cpp)
target_link_libraries(mortal PRIVATE farewell Threads::Threads)
target_compile_options(mortal PRIVATE -O0)
add_library(mishaps MODULE mishaps.cpp)

hsarr_test(durability_test SOURCES durability_test.cpp forged_test.cpp LIBRARIES hsarr_log
  LABELS record)
add_dependencies(durability_test hsarr hsarr_standin hsa_scenarios hsarr_test_kernels counting_tool
  mishaps mortal)
if(TARGET hip_scenarios)
  add_dependencies(durability_test hip_scenarios)
endif()
