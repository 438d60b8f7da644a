pkg_check_modules(HSARR_DRM_AMDGPU REQUIRED IMPORTED_TARGET libdrm_amdgpu libdrm)

# Linked before libc, the library's hooks act as they do when it is preloaded.
hsarr_test(system_test SOURCES files_test.cpp tools_test.cpp LABELS simulator
  LIBRARIES -Wl,--no-as-needed hsarr_system hsarr_runtime hsarr_machine PkgConfig::HSARR_DRM_AMDGPU ${CMAKE_DL_LIBS})
add_dependencies(system_test hsarr_aqlprofile hsarr_runtime_unversioned)
set_tests_properties(Aqlprofile.LoadsAndRefusesCounters PROPERTIES
  ENVIRONMENT "LD_LIBRARY_PATH=${HSARR_LIBRARY_DIR}/runtime")

hsarr_test(cards_test SOURCES cards_test.cpp LABELS system)
add_dependencies(cards_test hsarr hsarr_standin)
