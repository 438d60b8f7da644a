# What tools read around the runtime.

hsarr_shared_library(hsarr_system OUTPUT_NAME hsarr-system EXPORTS system.map SOURCES
  kfd.cpp provider.cpp runtime_hook.cpp topology.cpp tree.cpp)
hsarr_serve_driver_files(hsarr_system)
target_link_libraries(hsarr_system PRIVATE hsarr_simulator hsarr_machine hsarr_code)

hsarr_shared_library(hsarr_aqlprofile OUTPUT_NAME hsa-amd-aqlprofile64 EXPORTS aqlprofile.map
  SUBDIR runtime SOURCES aqlprofile.cpp counter_blocks.cpp counter_values.cpp
  installed_aqlprofile.cpp older_aqlprofile.cpp)
set_target_properties(hsarr_aqlprofile PROPERTIES SOVERSION 1)
target_link_libraries(hsarr_aqlprofile PRIVATE hsarr_api ${CMAKE_DL_LIBS})

hsarr_shared_library(hsarr_runtime_unversioned OUTPUT_NAME hsa-runtime64 EXPORTS unversioned.map
  SUBDIR runtime SOURCES unversioned.cpp)
set_target_properties(hsarr_runtime_unversioned PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/..")
target_link_libraries(hsarr_runtime_unversioned PRIVATE -Wl,--no-as-needed hsarr_runtime)

configure_file(lsmod "${HSARR_LIBRARY_DIR}/shims/lsmod" COPYONLY)
install(PROGRAMS lsmod DESTINATION "${HSARR_LIBRARY_SUBDIR}/shims")
