# The system's libraries, as hsarr_fmt, hsarr_capnp, hsarr_zstd, hsarr_xxhash and hsarr_libelf, and
# the packages that are only headers. The least versions are those of Ubuntu 22.04.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

function(hsarr_require found what package)
  if(NOT ${found})
    message(FATAL_ERROR "hsarr needs ${what}, which is missing or too old. Debian and Ubuntu have it as \
${package}. docs/install.md names it for other systems, and describes a tarball that needs nothing.")
  endif()
endfunction()

# A parent project may have brought its own.
macro(hsarr_find_package name version package)
  if(NOT TARGET ${name}::${name})
    find_package(${name} QUIET)
    if(${name}_VERSION VERSION_LESS ${version})
      set(${name}_FOUND FALSE)
    endif()
    hsarr_require(${name}_FOUND "${name} ${version}" ${package})
  endif()
endmacro()

function(hsarr_dependency name)
  add_library(hsarr_${name} INTERFACE IMPORTED GLOBAL)
  target_link_libraries(hsarr_${name} INTERFACE ${ARGN})
endfunction()

function(hsarr_find_module name module version package)
  pkg_check_modules(HSARR_${name} QUIET IMPORTED_TARGET GLOBAL ${module}>=${version})
  hsarr_require(HSARR_${name}_FOUND "${module} ${version}" ${package})
  hsarr_dependency(${name} PkgConfig::HSARR_${name})
endfunction()

if(HSARR_SELF_CONTAINED)
  include("${CMAKE_CURRENT_LIST_DIR}/SelfContained.cmake")
else()
  hsarr_find_package(fmt 8.1 libfmt-dev)
  hsarr_dependency(fmt fmt::fmt)
  # Cap'n Proto's CMake package also demands OpenSSL and zlib, which hsarr does not use.
  hsarr_find_module(capnp capnp 0.8 libcapnp-dev)
  hsarr_find_module(zstd libzstd 1.4.8 libzstd-dev)
  hsarr_find_module(xxhash libxxhash 0.8 libxxhash-dev)
  hsarr_find_module(libelf libelf 0.186 libelf-dev)
endif()
hsarr_find_package(CLI11 2.1 libcli11-dev)
hsarr_find_package(nlohmann_json 3.10 nlohmann-json3-dev)
find_program(HSARR_CAPNP_COMPILER capnp)
hsarr_require(HSARR_CAPNP_COMPILER "Cap'n Proto's compiler" capnproto)

if(NOT HSARR_RECORDER_ONLY)
  pkg_check_modules(HSARR_DRM QUIET libdrm)
  hsarr_require(HSARR_DRM_FOUND "libdrm's headers" libdrm-dev)
endif()
if(HSARR_BUILD_TESTS)
  include("${CMAKE_CURRENT_LIST_DIR}/Clang.cmake")
endif()
