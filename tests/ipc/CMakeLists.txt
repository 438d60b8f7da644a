hsarr_test(ipc_test SOURCES ipc_test.cpp LABELS ipc)
target_compile_definitions(ipc_test PRIVATE ROCM_LIB_DIR="${HSARR_ROCM_LIB_DIR}"
                           HAS_HIP=$<TARGET_EXISTS:hip_scenarios>)
add_dependencies(ipc_test hsarr hsarr_standin hsa_scenarios)
if(TARGET hip_scenarios)
  add_dependencies(ipc_test hip_scenarios)
endif()
