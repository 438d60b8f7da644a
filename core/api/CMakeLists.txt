add_library(hsarr_api STATIC attributes.cpp catalog.cpp faults.cpp release.cpp slots.cpp types.cpp value.cpp)
target_include_directories(hsarr_api PUBLIC
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_link_libraries(hsarr_api PUBLIC hsarr_rocm_headers "$<BUILD_INTERFACE:hsarr_fmt>"
                      ${CMAKE_THREAD_LIBS_INIT} ${CMAKE_DL_LIBS})
if(NOT HSARR_SELF_CONTAINED)
  target_link_libraries(hsarr_api PUBLIC "$<INSTALL_INTERFACE:fmt::fmt>")
endif()
