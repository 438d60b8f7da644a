find_package(benchmark REQUIRED)
find_package(GTest REQUIRED)

add_executable(simulator_benchmark simulator.cpp)
target_link_libraries(simulator_benchmark PRIVATE benchmark::benchmark hsarr_rocm_headers ${CMAKE_DL_LIBS})
target_compile_definitions(simulator_benchmark PRIVATE
  REAL_RUNTIME="${HSARR_HSA_LIBRARY}" DROP_IN="$<TARGET_FILE:hsarr_runtime>")
add_dependencies(simulator_benchmark hsarr_runtime)

add_executable(kit_compile kit_compile.cpp)
target_link_libraries(kit_compile PRIVATE benchmark::benchmark_main)
# The target is never built. It gives the sample's include folders, here and to the linter.
add_library(hsarr_kit_sample OBJECT EXCLUDE_FROM_ALL kit_sample.cpp)
target_link_libraries(hsarr_kit_sample PRIVATE hsarr_kit)
target_compile_definitions(kit_compile PRIVATE "COMPILE=\"'${CMAKE_CXX_COMPILER}' -std=c++20 -c \
-o /dev/null '-I$<JOIN:$<TARGET_PROPERTY:hsarr_kit_sample,INCLUDE_DIRECTORIES>,' '-I>' \
'${CMAKE_CURRENT_SOURCE_DIR}/kit_sample.cpp'\"")

add_executable(search_benchmark cost.cpp search.cpp)
target_link_libraries(search_benchmark PRIVATE benchmark::benchmark_main hsarr_kit hsarr_test_support ${CMAKE_DL_LIBS})
target_compile_definitions(search_benchmark PRIVATE REAL_RUNTIME="${HSARR_HSA_LIBRARY}")

add_executable(programs_benchmark cost.cpp memory.cpp races.cpp recording.cpp replay.cpp scaling.cpp)
target_link_libraries(programs_benchmark PRIVATE benchmark::benchmark_main hsarr_log hsarr_test_support)
add_dependencies(programs_benchmark hsarr hsa_scenarios)

add_executable(interpreter_benchmark cost.cpp interpreter.cpp)
target_link_libraries(interpreter_benchmark PRIVATE benchmark::benchmark_main hsarr_test_gpu hsarr_fmt)
target_compile_options(interpreter_benchmark PRIVATE -fno-tree-vectorize)
add_subdirectory(programs)

# These time other code, not their own.
foreach(driver kit_compile search_benchmark programs_benchmark)
  target_compile_options(${driver} PRIVATE -O0)
endforeach()
