# How every target is built. The build tree has the installed layout (bin/, lib/hsarr/), so the
# command finds its libraries by the same relative path in both.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

set(HSARR_STANDIN_MAX_GPUS 8)
set(HSARR_LIBRARY_SUBDIR lib/hsarr)
set(HSARR_LIBRARY_DIR "${PROJECT_BINARY_DIR}/${HSARR_LIBRARY_SUBDIR}")

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    "-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=" $<$<BOOL:${HSARR_WERROR}>:-Werror>)
if(HSARR_SANITIZE)
  add_compile_options(-fsanitize=${HSARR_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer
                      -fno-sanitize=enum)  # HSA passes vendor attributes by casting them
  add_link_options(-fsanitize=${HSARR_SANITIZE})
endif()
if(HSARR_FUZZ)
  # Tracing comparisons makes the text parsers several times slower.
  add_compile_options(-fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp,stack-depth)
endif()
include_directories("${PROJECT_SOURCE_DIR}")

# What must be generated before clang-tidy can read every source.
add_custom_target(hsarr_generated_sources)

# hsarr_shared_library(TARGET OUTPUT_NAME name EXPORTS version-script [SUBDIR dir] SOURCES ...)
#
# An installed library that is loaded into other people's processes. It exports only what its
# version script lists, and stays mapped after dlclose, because a runtime closes its tools beneath
# their own stack frames.
function(hsarr_shared_library target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "OUTPUT_NAME;EXPORTS;SUBDIR" "SOURCES")
  cmake_path(ABSOLUTE_PATH arg_EXPORTS)
  add_library(${target} SHARED ${arg_SOURCES})
  string(REPLACE "hsarr_" "" name ${target})
  add_library(hsarr::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name}
    OUTPUT_NAME ${arg_OUTPUT_NAME}
    LIBRARY_OUTPUT_DIRECTORY "${HSARR_LIBRARY_DIR}/${arg_SUBDIR}"
    LINK_DEPENDS "${arg_EXPORTS}"
    INSTALL_RPATH "$ORIGIN$<$<BOOL:${arg_SUBDIR}>:/..>")
  target_link_options(${target} PRIVATE
    "LINKER:--version-script=${arg_EXPORTS}" LINKER:-z,nodelete LINKER:--as-needed)
  if(NOT HSARR_SANITIZE)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  install(TARGETS ${target} EXPORT hsarr LIBRARY DESTINATION "${HSARR_LIBRARY_SUBDIR}/${arg_SUBDIR}")
endfunction()

# Makes a preloaded library serve the driver's files; mock_hsa/system/sysfs/file_tree.h explains.
# Each library compiles them itself, because the stand-in must stay free of sanitizers.
function(hsarr_serve_driver_files target)
  set(sources cards.cpp file_hooks.cpp file_tree.cpp files.cpp folder_hooks.cpp)
  list(TRANSFORM sources PREPEND "${PROJECT_SOURCE_DIR}/mock_hsa/system/sysfs/")
  target_sources(${target} PRIVATE ${sources})
  pkg_get_variable(drm_include_dir libdrm includedir)
  target_include_directories(${target} SYSTEM PRIVATE "${drm_include_dir}")
  target_include_directories(${target} PRIVATE $<TARGET_PROPERTY:hsarr_api,INTERFACE_INCLUDE_DIRECTORIES>)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
  # ThreadSanitizer's fstat calls __fxstat, whose hook must reach our fstat and not the sanitizer's.
  target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions)
endfunction()
