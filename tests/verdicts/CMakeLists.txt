# hsarr_code_variant(NAME PROCESSOR FLAG...): ${source} as NAME.co.
set(variants "")
set(source kernels.hip)
function(hsarr_code_variant name processor)
  add_custom_command(OUTPUT ${name}.co DEPENDS ${source}
    COMMAND "${HSARR_AMDGPU_CLANG}" -x hip --cuda-device-only --no-gpu-bundle-output -nogpuinc -nogpulib
            -w -O2 --offload-arch=${processor} -mcode-object-version=4 ${ARGN}
            "${CMAKE_CURRENT_SOURCE_DIR}/${source}" -o ${name}.co
    VERBATIM)
  set(variants ${variants} ${name}.co PARENT_SCOPE)
endfunction()
hsarr_code_variant(original gfx90a)
hsarr_code_variant(edited gfx90a -DUNRELATED_EDIT)
hsarr_code_variant(other-callee gfx90a -DADDEND=2)
hsarr_code_variant(other-constant gfx90a -DPRIME=12)
hsarr_code_variant(unoptimised gfx90a -O0)
hsarr_code_variant(radeon gfx1030)
hsarr_code_variant(radeon-edited gfx1030 -DUNRELATED_EDIT)
hsarr_code_variant(radeon-other-constant gfx1030 -DPRIME=12)
set(source footprint_kernels.hip)
foreach(processor gfx908 gfx90a gfx1030)
  hsarr_code_variant(footprints-${processor} ${processor})
endforeach()
hsarr_code_variant(footprints-unoptimised gfx90a -O0)
add_custom_target(verdict_kernels DEPENDS ${variants})

add_executable(launch launch.cpp "${PROJECT_SOURCE_DIR}/fixtures/programs/hsa/helpers.cpp")
target_compile_options(launch PRIVATE -O0)
target_link_libraries(launch PRIVATE hsarr_real_runtime Threads::Threads)
add_executable(open_runtime open_runtime.cpp)
target_link_libraries(open_runtime PRIVATE hsarr_rocm_headers ${CMAKE_DL_LIBS})

hsarr_test(verdicts_test LABELS record
  SOURCES argument_test.cpp bypass_test.cpp code_test.cpp ending_test.cpp footprint_test.cpp
          input_test.cpp lock_test.cpp
  LIBRARIES hsarr_analysis hsarr_test_gpu hsarr_test_kernels)
target_compile_definitions(verdicts_test PRIVATE HSARR_HSA_LIBRARY="${HSARR_HSA_LIBRARY}")
add_dependencies(verdicts_test hsarr hsarr_standin launch open_runtime verdict_kernels)
