# The build for the tarball, which needs only glibc 2.28 and its libgcc_s.
#
# HSARR_SELF_CONTAINED is the conda environment that `./dev package` makes: a compiler, an old C
# library to link against, and static libraries. Each of our libraries gets its own hidden copy of
# those and of libstdc++. The unwinder stays shared, since exceptions cross between program and hsarr.

set(prefix "${HSARR_SELF_CONTAINED}")
list(PREPEND CMAKE_PREFIX_PATH "${prefix}")
set(ENV{PKG_CONFIG_LIBDIR} "${prefix}/lib/pkgconfig")
include_directories(SYSTEM "${prefix}/include")

# This compiler's own specs would write the environment's path into every file.
execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -dumpspecs OUTPUT_FILE "${PROJECT_BINARY_DIR}/specs")
add_link_options("-specs=${PROJECT_BINARY_DIR}/specs" -static-libstdc++ LINKER:--exclude-libs,ALL
                 LINKER:--gc-sections LINKER:--as-needed)
add_compile_options(-ffunction-sections -fdata-sections "-ffile-prefix-map=${prefix}/=")
# Before glibc 2.34, these are libraries of their own.
set(CMAKE_CXX_STANDARD_LIBRARIES "-lpthread -ldl -lrt")

function(hsarr_archives name)
  list(TRANSFORM ARGN REPLACE ".+" "${prefix}/lib/lib\\0.a")
  hsarr_dependency(${name} ${ARGN})
endfunction()
hsarr_archives(capnp capnp kj)
hsarr_archives(zstd zstd)
hsarr_archives(xxhash xxhash)
hsarr_archives(libelf elf z zstd)
hsarr_dependency(fmt)
target_compile_definitions(hsarr_fmt INTERFACE FMT_HEADER_ONLY)

set(licences share/doc/hsarr/licences)
foreach(package capnproto cli11 elfutils fmt nlohmann_json xxhash zlib zstd-static)
  file(GLOB record "${prefix}/conda-meta/${package}-[0-9]*.json")
  file(READ "${record}" text)
  string(JSON source GET "${text}" link source)
  string(JSON version GET "${text}" version)
  if(NOT EXISTS "${source}/info/licenses")
    message(FATAL_ERROR "The licence of ${package} has left micromamba's cache. Delete ${prefix}, and run this again.")
  endif()
  install(DIRECTORY "${source}/info/licenses/" DESTINATION ${licences}/${package}-${version})
endforeach()
install(DIRECTORY "${prefix}/share/licenses/libstdc++" DESTINATION ${licences})
# Those of libstdc++ and libelf add to it.
install(FILES /usr/share/common-licenses/GPL-3 DESTINATION ${licences} OPTIONAL)

# conda-forge has no static GoogleTest, and Debian's is for a newer C library, but comes with sources.
set(CMAKE_DISABLE_FIND_PACKAGE_GTest ON)
set(googletest /usr/src/googletest)
if(EXISTS ${googletest})
  add_library(hsarr_googletest STATIC ${googletest}/googletest/src/gtest-all.cc
              ${googletest}/googlemock/src/gmock-all.cc ${googletest}/googlemock/src/gmock_main.cc)
  target_include_directories(hsarr_googletest SYSTEM BEFORE
    PUBLIC ${googletest}/googletest/include ${googletest}/googlemock/include
    PRIVATE ${googletest}/googletest ${googletest}/googlemock)
  target_compile_options(hsarr_googletest PRIVATE -O0)
  add_library(GTest::gmock_main ALIAS hsarr_googletest)
  install(FILES /usr/share/doc/googletest/copyright DESTINATION ${licences}/googletest)
else()
  message(WARNING "There is no ${googletest}, so the tarball will lack the suites.")
endif()
