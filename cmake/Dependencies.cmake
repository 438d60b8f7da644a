find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(CLI11 REQUIRED)
find_package(PkgConfig REQUIRED)

# Cap'n Proto's CMake package also demands OpenSSL and zlib, which hsarr does not use.
pkg_check_modules(HSARR_CAPNP REQUIRED IMPORTED_TARGET GLOBAL capnp capnp-json)
find_program(HSARR_CAPNP_COMPILER capnp REQUIRED)
pkg_check_modules(HSARR_ZSTD REQUIRED IMPORTED_TARGET GLOBAL libzstd)
pkg_check_modules(HSARR_XXHASH REQUIRED IMPORTED_TARGET GLOBAL libxxhash)
pkg_check_modules(HSARR_ELF REQUIRED IMPORTED_TARGET GLOBAL libelf)
