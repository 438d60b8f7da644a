pkg_check_modules(HSARR_DRM_AMDGPU REQUIRED IMPORTED_TARGET libdrm_amdgpu libdrm)

# Linked before libc, the library's hooks act as they do when it is preloaded.
hsarr_test(system_test SOURCES aqlprofile_test.cpp files_test.cpp tools_test.cpp LABELS simulator
  LIBRARIES -Wl,--no-as-needed hsarr_system hsarr_runtime hsarr_machine PkgConfig::HSARR_DRM_AMDGPU ${CMAKE_DL_LIBS})
add_library(installed_aqlprofile MODULE installed_aqlprofile.cpp)
target_link_libraries(installed_aqlprofile PRIVATE hsarr_rocm_headers)
target_include_directories(installed_aqlprofile PRIVATE "${PROJECT_SOURCE_DIR}")
target_compile_definitions(system_test PRIVATE INSTALLED_AQLPROFILE="$<TARGET_FILE:installed_aqlprofile>")
add_dependencies(system_test hsarr_aqlprofile hsarr_runtime_unversioned installed_aqlprofile)
set_tests_properties(Aqlprofile.DescribesBlocksAndRefusesTheOlderWayToCount PROPERTIES
  ENVIRONMENT "LD_LIBRARY_PATH=${HSARR_LIBRARY_DIR}/runtime")

hsarr_test(launched_test SOURCES cards_test.cpp confined_test.cpp cxx_library_test.cpp release_test.cpp
  LIBRARIES hsarr_api LABELS system)
add_dependencies(launched_test hsarr hsarr_standin hsa_scenarios hsarr_test_kernels cxx_user)

add_library(cxx_user_library SHARED cxx_user.cpp)
target_compile_definitions(cxx_user_library PRIVATE LIBRARY)
set_target_properties(cxx_user_library PROPERTIES OUTPUT_NAME cxx_user BUILD_RPATH "$ORIGIN/own")
add_executable(cxx_user cxx_user.cpp)
target_link_libraries(cxx_user PRIVATE cxx_user_library)
set_target_properties(cxx_user PROPERTIES BUILD_RPATH_USE_ORIGIN ON)
foreach(target cxx_user cxx_user_library)
  # A sanitizer's library would bring in the system's libstdc++ itself.
  target_compile_options(${target} PRIVATE -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all LINKER:--as-needed LINKER:--enable-new-dtags)
endforeach()

add_executable(release_user release_user.cpp)
target_link_libraries(release_user PRIVATE hsarr_real_runtime ${CMAKE_DL_LIBS})
target_link_options(release_user PRIVATE LINKER:--enable-new-dtags)
add_library(release_rocr MODULE release_rocr.cpp)
foreach(kind plain debuggable runpath)
  add_library(release_tool_${kind} MODULE release_tool.cpp)
  target_link_libraries(release_tool_${kind} PRIVATE hsarr_rocm_headers)
  target_include_directories(release_tool_${kind} PRIVATE "${PROJECT_SOURCE_DIR}/core/api/include")
  target_compile_options(release_tool_${kind} PRIVATE $<IF:$<STREQUAL:${kind},debuggable>,-g2,-g0>)
  add_dependencies(launched_test release_tool_${kind} release_user release_rocr)
endforeach()
set_target_properties(release_tool_runpath PROPERTIES BUILD_RPATH "$ORIGIN")
