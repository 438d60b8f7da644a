# What another CMake project gets, from find_package(hsarr) or as a subproject: the hsarr:: targets
# and hsarr_add_tests. The package's paths are relative to itself.
include(CMakePackageConfigHelpers)
set(package_dir lib/cmake/hsarr)

foreach(name adapter api kit rocm_headers)
  target_compile_features(hsarr_${name} INTERFACE cxx_std_20)
endforeach()
foreach(name adapter api rocm_headers)
  set_target_properties(hsarr_${name} PROPERTIES EXPORT_NAME ${name})
  add_library(hsarr::${name} ALIAS hsarr_${name})
  install(TARGETS hsarr_${name} EXPORT hsarr ARCHIVE DESTINATION "${HSARR_LIBRARY_SUBDIR}")
endforeach()
target_include_directories(hsarr_api INTERFACE "$<INSTALL_INTERFACE:include>")
target_link_libraries(hsarr_simulator INTERFACE "$<INSTALL_INTERFACE:hsarr::api>")
include(cmake/package/AddTests.cmake)
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

foreach(folder core/api core/base mock_hsa replayer fixtures/kit)
  install(DIRECTORY ${folder}/include/ DESTINATION include OPTIONAL)
endforeach()
install(FILES "${PROJECT_BINARY_DIR}/rocm/hsarr/api/slots.def" DESTINATION include/hsarr/api)

install(EXPORT hsarr NAMESPACE hsarr:: FILE hsarrTargets.cmake DESTINATION ${package_dir})
# A self-contained build is for other machines, whose ROCm is not where this one's is.
set(built_with /opt/rocm)
set(needs_fmt FALSE)
if(NOT HSARR_SELF_CONTAINED)
  set(built_with "${HSARR_HSA_INCLUDE_DIR}")
  set(needs_fmt TRUE)
endif()
configure_file(cmake/package/hsarrConfig.cmake.in package/hsarrConfig.cmake @ONLY)
write_basic_package_version_file(package/hsarrConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES "${PROJECT_BINARY_DIR}/package/hsarrConfig.cmake"
              "${PROJECT_BINARY_DIR}/package/hsarrConfigVersion.cmake"
              cmake/package/AddTests.cmake cmake/package/DiscoverTests.cmake cmake/package/Slots.cmake
        DESTINATION ${package_dir})
