# What the replayer needs too.
add_library(hsarr_analysis STATIC recorded_work.cpp work_comparison.cpp work_text.cpp)
target_link_libraries(hsarr_analysis PUBLIC hsarr_capture)

add_library(hsarr_readers STATIC
  call_difference.cpp context.cpp difference.cpp filter.cpp findings.cpp input.cpp packet_faults.cpp
  results.cpp scrub.cpp statistics.cpp suppressions.cpp timeline.cpp trim.cpp work_difference.cpp)
target_link_libraries(hsarr_readers PUBLIC hsarr_analysis PRIVATE PkgConfig::HSARR_ELF)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS hip.supp)
file(READ hip.supp hip_leftovers)
file(CONFIGURE OUTPUT hip.supp.inc CONTENT "R\"supp(@hip_leftovers@)supp\"" @ONLY)
target_include_directories(hsarr_readers PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
install(FILES hip.supp DESTINATION share/hsarr)
