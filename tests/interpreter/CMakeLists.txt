# LLVM 15 and 16 know gfx942's instructions as those of gfx940.
execute_process(COMMAND "${HSARR_AMDGPU_CLANG}" -target amdgcn-amd-amdhsa -nogpulib --print-supported-cpus
                OUTPUT_VARIABLE known ERROR_VARIABLE known)
string(REGEX MATCH "gfx942" cdna3 "${known}")
if(NOT cdna3)
  string(REGEX MATCH "gfx940" cdna3 "${known}")
endif()
file(REAL_PATH "${HSARR_AMDGPU_CLANG}" clang)
cmake_path(REPLACE_FILENAME clang llvm-mc OUTPUT_VARIABLE llvm_mc)

add_library(hsarr_test_gpu STATIC test_gpu.cpp)
target_link_libraries(hsarr_test_gpu PUBLIC hsarr_interpreter hsarr_code hsarr_test_support)
if(NOT cdna3 OR NOT EXISTS "${llvm_mc}")
  message(STATUS "hsarr: no LLVM 15 or later with llvm-mc, so the interpreter's tests are skipped")
  return()
endif()

set(source "${CMAKE_CURRENT_SOURCE_DIR}/same_source.cl")
set(compile "${HSARR_AMDGPU_CLANG}" -x cl -cl-std=CL2.0 -cl-no-stdinc -w
    -cl-fp32-correctly-rounded-divide-sqrt "${source}")
add_custom_command(OUTPUT same_source.so DEPENDS "${source}" VERBATIM
  COMMAND ${compile} -O1 -march=native -fPIC -shared -fvisibility=default -lm -o same_source.so)
set(builds same_source.so)
foreach(build gfx90a-O0 gfx90a-O1 gfx90a-O3 gfx942-O0 gfx942-O2)
  string(REGEX MATCH "(.*)(-O.)" matched ${build})
  string(REPLACE gfx942 ${cdna3} processor ${CMAKE_MATCH_1})
  add_custom_command(OUTPUT ${build}.co DEPENDS "${source}" VERBATIM
    COMMAND ${compile} ${CMAKE_MATCH_2} -target amdgcn-amd-amdhsa -mcpu=${processor} -nogpulib
            -mcode-object-version=4 -o ${build}.co)
  list(APPEND builds ${build}.co)
endforeach()

hsarr_test(interpreter_test LIBRARIES hsarr_test_gpu hsarr_fmt ${CMAKE_DL_LIBS} LABELS once
  SOURCES assembler.cpp assembly_test.cpp same_source_test.cpp table_test.cpp)
target_sources(interpreter_test PRIVATE ${builds})
target_compile_definitions(interpreter_test PRIVATE LLVM_MC="${llvm_mc}" LLVM_CDNA3="${cdna3}")
