# What tools read around the runtime.

pkg_check_modules(HSARR_DRM REQUIRED libdrm)

# Makes a preloaded library serve the driver's files; sysfs/file_tree.h explains. Each library
# compiles them itself, because the stand-in must stay free of sanitizers.
function(hsarr_serve_driver_files target)
  set(sources cards.cpp file_hooks.cpp file_tree.cpp files.cpp folder_hooks.cpp)
  list(TRANSFORM sources PREPEND "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/sysfs/")
  target_sources(${target} PRIVATE ${sources})
  pkg_get_variable(drm_include_dir libdrm includedir)
  target_include_directories(${target} SYSTEM PRIVATE "${drm_include_dir}")
  target_include_directories(${target} PRIVATE $<TARGET_PROPERTY:hsarr_api,INTERFACE_INCLUDE_DIRECTORIES>)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
  # ThreadSanitizer's fstat calls __fxstat, whose hook must reach our fstat and not the sanitizer's.
  target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions)
endfunction()

hsarr_shared_library(hsarr_system OUTPUT_NAME hsarr-system EXPORTS system.map SOURCES
  kfd.cpp provider.cpp runtime_hook.cpp topology.cpp tree.cpp)
hsarr_serve_driver_files(hsarr_system)
target_link_libraries(hsarr_system PRIVATE hsarr_simulator hsarr_machine PkgConfig::HSARR_ELF)

hsarr_shared_library(hsarr_aqlprofile OUTPUT_NAME hsa-amd-aqlprofile64 EXPORTS aqlprofile.map
  SUBDIR runtime SOURCES aqlprofile.cpp)
set_target_properties(hsarr_aqlprofile PROPERTIES SOVERSION 1)
target_link_libraries(hsarr_aqlprofile PRIVATE hsarr_rocm_headers)

hsarr_shared_library(hsarr_runtime_unversioned OUTPUT_NAME hsa-runtime64 EXPORTS unversioned.map
  SUBDIR runtime SOURCES unversioned.cpp)
set_target_properties(hsarr_runtime_unversioned PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/..")
target_link_libraries(hsarr_runtime_unversioned PRIVATE -Wl,--no-as-needed hsarr_runtime)

configure_file(lsmod "${HSARR_LIBRARY_DIR}/shims/lsmod" COPYONLY)
install(PROGRAMS lsmod DESTINATION "${HSARR_LIBRARY_SUBDIR}/shims")
