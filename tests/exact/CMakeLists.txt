hsarr_test(exact_test SOURCES exact_test.cpp LIBRARIES hsarr_log LABELS exact)
add_dependencies(exact_test hsarr hsarr_standin hsa_scenarios hsarr_test_kernels busy_tool counting_tool)
target_compile_definitions(exact_test PRIVATE ROCM_LIB_DIR="${HSARR_ROCM_LIB_DIR}"
                           HAS_HIP=$<TARGET_EXISTS:hip_scenarios>)
if(TARGET hip_scenarios)
  add_dependencies(exact_test hip_scenarios)
endif()

add_test(NAME Soak.ShortForm COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/soak" "${PROJECT_BINARY_DIR}" 2
         "hsa (handler|racy-counter|racy-locks|.busy_tool)")
set_tests_properties(Soak.ShortForm PROPERTIES TIMEOUT 300 LABELS exact)
