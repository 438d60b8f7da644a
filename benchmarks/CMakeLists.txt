find_package(benchmark REQUIRED)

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

add_library(table_keeper MODULE table_keeper.cpp)
set_target_properties(table_keeper PROPERTIES LIBRARY_OUTPUT_DIRECTORY tools)
add_executable(recording_benchmark recording.cpp)
target_link_libraries(recording_benchmark PRIVATE benchmark::benchmark hsarr_api hsarr_real_runtime ${CMAKE_DL_LIBS})
target_compile_definitions(recording_benchmark PRIVATE
  RECORDER="$<TARGET_FILE:hsarr_recorder>" TABLE_KEEPER="$<TARGET_FILE:table_keeper>")
add_dependencies(recording_benchmark hsarr_recorder table_keeper)

if(TARGET hip_scenarios)
  add_executable(replay_benchmark replay.cpp)
  target_link_libraries(replay_benchmark PRIVATE benchmark::benchmark_main hsarr_test_support)
  add_dependencies(replay_benchmark hsarr hip_scenarios hsa_scenarios)
endif()
