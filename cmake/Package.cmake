# The installed manual, and the .deb and tarball that `cpack` makes.

add_subdirectory(cli/manual)
install(FILES README.md DESTINATION share/doc/hsarr)
install(FILES LICENSE DESTINATION share/doc/hsarr RENAME copyright)
install(DIRECTORY docs DESTINATION share/doc/hsarr)
install(DIRECTORY tests/consumer DESTINATION share/doc/hsarr/tests)

set(CPACK_GENERATOR TGZ)
if(EXISTS /etc/debian_version AND NOT HSARR_SELF_CONTAINED)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_FILE_NAME hsarr-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The hsarr authors")
set(CPACK_PACKAGE_DESCRIPTION "\
hsarr records what a program asks of ROCr, and gives the same answers and
results later on a machine with no GPU. It also simulates the runtime, with a
GoogleTest kit for testing profilers and tracers.")
set(CPACK_STRIP_FILES ON)
# Naming the component keeps install_manifest.txt, of a real installation, as it is.
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};hsarr;Unspecified;/")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Only suggested, because apt installs what is recommended, and a replay needs no ROCr.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake, libfmt-dev, libgmock-dev, libhsa-runtime-dev")
include(CPack)
