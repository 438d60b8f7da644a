# Finds the Clang that builds the tests' kernels, HSARR_AMDGPU_CLANG. Distributions install several
# side by side, each under its version's name, and often none as plain `clang`.

# Sets OUT to the installed names of a program, such as clang++, with the newest version first.
function(hsarr_versioned_names out program)
  cmake_path(CONVERT "$ENV{PATH}" TO_CMAKE_PATH_LIST folders)
  set(names "")
  foreach(folder IN LISTS folders)
    cmake_path(ABSOLUTE_PATH folder)
    file(GLOB found RELATIVE "${folder}" "${folder}/${program}-[0-9][0-9]")
    list(APPEND names ${found})
  endforeach()
  list(SORT names ORDER DESCENDING)
  set(${out} ${names} ${program} PARENT_SCOPE)
endfunction()

# Code objects are linked by lld, which is packaged apart.
hsarr_versioned_names(clang_names clang)
foreach(name amdclang ${clang_names})
  unset(clang)
  find_program(clang ${name} HINTS "${ROCM_PATH}/llvm/bin" /opt/rocm/llvm/bin NO_CACHE)
  if(clang AND NOT HSARR_AMDGPU_CLANG)
    execute_process(COMMAND "${clang}" -print-prog-name=ld.lld
                    OUTPUT_VARIABLE linker OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    if(IS_ABSOLUTE "${linker}")
      set(HSARR_AMDGPU_CLANG "${clang}" CACHE FILEPATH "A clang that can target AMD GPUs" FORCE)
    endif()
  endif()
endforeach()
if(NOT HSARR_AMDGPU_CLANG)
  message(FATAL_ERROR "The tests' kernels need Clang and its linker. Install clang and lld, "
                      "or set HSARR_BUILD_TESTS to OFF.")
endif()
