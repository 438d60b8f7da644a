if(NOT TARGET hip_scenarios)
  return()
endif()
hsarr_test(hip_test SOURCES hip_test.cpp LIBRARIES hsarr_api LABELS hip)
target_compile_definitions(hip_test PRIVATE ROCM_LIB_DIR="${HSARR_ROCM_LIB_DIR}"
                           HAS_OPENMP=$<TARGET_EXISTS:openmp_offload>)
add_dependencies(hip_test hip_scenarios)
