find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

# A parent project may have brought its own.
if(NOT TARGET fmt::fmt)
  find_package(fmt REQUIRED)
endif()
if(NOT TARGET CLI11::CLI11)
  find_package(CLI11 REQUIRED)
endif()
if(NOT TARGET nlohmann_json::nlohmann_json)
  find_package(nlohmann_json REQUIRED)
endif()

# Cap'n Proto's CMake package also demands OpenSSL and zlib, which hsarr does not use.
pkg_check_modules(HSARR_CAPNP REQUIRED IMPORTED_TARGET GLOBAL capnp)
find_program(HSARR_CAPNP_COMPILER capnp REQUIRED)
pkg_check_modules(HSARR_ZSTD REQUIRED IMPORTED_TARGET GLOBAL libzstd)
pkg_check_modules(HSARR_XXHASH REQUIRED IMPORTED_TARGET GLOBAL libxxhash)
pkg_check_modules(HSARR_ELF REQUIRED IMPORTED_TARGET GLOBAL libelf)

if(HSARR_BUILD_TESTS)
  include("${CMAKE_CURRENT_LIST_DIR}/Clang.cmake")
endif()
