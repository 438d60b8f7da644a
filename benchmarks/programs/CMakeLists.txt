# What the benchmarks trace.
add_custom_command(OUTPUT many_kernels.co DEPENDS many_kernels.cl
  COMMAND "${HSARR_AMDGPU_CLANG}" -x cl -cl-std=CL2.0 -cl-no-stdinc -target amdgcn-amd-amdhsa
          -mcpu=gfx90a -mcode-object-version=4 -nogpulib -fvisibility=default
          "${CMAKE_CURRENT_SOURCE_DIR}/many_kernels.cl" -o many_kernels.co
  VERBATIM)
add_executable(workloads workloads.cpp many_kernels.co ../../fixtures/programs/hsa/main.cpp
  ../../fixtures/programs/hsa/helpers.cpp)
target_link_libraries(workloads PRIVATE hsarr_real_runtime hsarr_test_kernels Threads::Threads)
target_compile_definitions(workloads PRIVATE MANY_KERNELS="${CMAKE_CURRENT_BINARY_DIR}/many_kernels.co")
add_dependencies(programs_benchmark workloads)

add_custom_command(OUTPUT arithmetic.co DEPENDS arithmetic.cl
  COMMAND "${HSARR_AMDGPU_CLANG}" -x cl -cl-std=CL2.0 -cl-no-stdinc -O3 -target amdgcn-amd-amdhsa
          -mcpu=gfx90a -mcode-object-version=4 -nogpulib
          "${CMAKE_CURRENT_SOURCE_DIR}/arithmetic.cl" -o arithmetic.co
  VERBATIM)
add_custom_target(arithmetic_kernels DEPENDS arithmetic.co)
add_dependencies(interpreter_benchmark arithmetic_kernels)

if(TARGET hip_scenarios)
  foreach(name empty_kernels small_kernel)
    add_custom_command(OUTPUT ${name}.o DEPENDS ${name}.hip
      COMMAND "${HSARR_HIPCC}" --offload-arch=gfx90a -nogpulib -O1 -fPIC
              -c "${CMAKE_CURRENT_SOURCE_DIR}/${name}.hip" -o ${name}.o
      VERBATIM)
    add_executable(${name} ${name}.o)
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
    target_link_libraries(${name} PRIVATE "${HSARR_HIP_LIBRARY}")
    target_link_options(${name} PRIVATE LINKER:--allow-shlib-undefined)
    add_dependencies(programs_benchmark ${name} hip_scenarios)
  endforeach()
endif()

pkg_check_modules(LTTNG QUIET IMPORTED_TARGET lttng-ust)
if(LTTNG_FOUND)
  add_library(lttng_shim MODULE lttng_shim.cpp)
  target_link_libraries(lttng_shim PRIVATE PkgConfig::LTTNG hsarr_rocm_headers ${CMAKE_DL_LIBS})
  add_dependencies(programs_benchmark lttng_shim)
endif()
