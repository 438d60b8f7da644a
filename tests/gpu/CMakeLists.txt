# What ./dev test-gpu needs, and tests of its logic that use no GPU.
file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/rocr" "${HSARR_HSA_LIBRARY}\n")
add_custom_target(hsarr_gpu_programs)
foreach(program hsarr hsarr_suites hsarr_tracer_adapter conformance hip_scenarios)
  if(TARGET ${program})
    add_dependencies(hsarr_gpu_programs ${program})
  endif()
endforeach()

function(hsarr_gpu_command_test name case)
  add_test(NAME TestGpu.${name}
           COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check-run" "${PROJECT_BINARY_DIR}" ${case})
  set_tests_properties(TestGpu.${name} PROPERTIES LABELS once TIMEOUT 600)
endfunction()

if(NOT HSARR_SANITIZE)
  hsarr_gpu_command_test(RefusesWithoutADevice refuses)
  hsarr_gpu_command_test(PassesOverTheStandInAndSaysSo passes)
  hsarr_gpu_command_test(ReportsFailuresAndGoesOn fails)
endif()
