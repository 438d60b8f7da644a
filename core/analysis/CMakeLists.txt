# What the replayer needs too.
add_library(hsarr_analysis STATIC
  work/argument_comparison.cpp work/call_text.cpp work/context.cpp work/filter.cpp work/input.cpp work/names.cpp
  work/recorded_work.cpp work/work_comparison.cpp work/work_suppressions.cpp
  work/work_text.cpp)
target_link_libraries(hsarr_analysis PUBLIC hsarr_log)

add_library(hsarr_readers STATIC
  check/findings.cpp check/hip_memory.cpp
  check/packet_faults.cpp check/suppressions.cpp diff/call_difference.cpp
  diff/difference.cpp diff/results.cpp diff/thread_comparison.cpp
  diff/work_census.cpp diff/work_difference.cpp diff/work_pair.cpp stats/statistics.cpp
  timeline/timeline.cpp trim/scrub.cpp trim/trim.cpp)
target_link_libraries(hsarr_readers PUBLIC hsarr_analysis PRIVATE hsarr_libelf)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS check/hip.supp)
file(READ check/hip.supp hip_leftovers)
file(CONFIGURE OUTPUT hip.supp.inc CONTENT "R\"supp(@hip_leftovers@)supp\"" @ONLY)
target_include_directories(hsarr_readers PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
install(FILES check/hip.supp DESTINATION share/hsarr)
