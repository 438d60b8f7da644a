hsarr_test(search_command_test SOURCES command_test.cpp LABELS search)
add_dependencies(search_command_test hsarr hsarr_standin hsa_scenarios hsarr_test_kernels counting_tool)
target_compile_definitions(search_command_test PRIVATE HAS_HIP=$<TARGET_EXISTS:hip_scenarios>)
if(TARGET hip_scenarios)
  add_dependencies(search_command_test hip_scenarios)
endif()

hsarr_test(outsiders_test SOURCES activity_test.cpp LIBRARIES hsarr_inspect LABELS search)

# Debian's Clang comes without the sanitizers' runtimes.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND NOT HSARR_SANITIZE AND NOT HSARR_PRODUCT)
  foreach(sanitizer address thread)
    add_executable(under_${sanitizer}_sanitizer sanitized.cpp)
    target_compile_options(under_${sanitizer}_sanitizer PRIVATE -O0 -fsanitize=${sanitizer})
    target_link_libraries(under_${sanitizer}_sanitizer PRIVATE hsarr_rocm_headers "${HSARR_HSA_LIBRARY}" -fsanitize=${sanitizer})
    add_dependencies(search_command_test under_${sanitizer}_sanitizer)
  endforeach()
endif()
target_compile_definitions(search_command_test PRIVATE HAS_SANITIZERS=$<TARGET_EXISTS:under_thread_sanitizer>)
