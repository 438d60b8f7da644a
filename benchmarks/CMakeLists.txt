find_package(benchmark REQUIRED)

add_executable(simulator_benchmark simulator.cpp)
target_link_libraries(simulator_benchmark PRIVATE benchmark::benchmark hsarr_rocm_headers ${CMAKE_DL_LIBS})
target_compile_definitions(simulator_benchmark PRIVATE
  REAL_RUNTIME="${HSARR_HSA_LIBRARY}" DROP_IN="$<TARGET_FILE:hsarr_runtime>")
add_dependencies(simulator_benchmark hsarr_runtime)
