add_executable(frozen_program frozen_program.cpp)
target_link_libraries(frozen_program PRIVATE hsarr_real_runtime Threads::Threads)
target_compile_options(frozen_program PRIVATE -O0)

hsarr_test(stored_test SOURCES stored_test.cpp LABELS stored)
add_dependencies(stored_test hsarr frozen_program)
