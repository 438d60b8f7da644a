hsarr_shared_library(hsarr_recorder OUTPUT_NAME hsarr-recorder EXPORTS recorder.map SOURCES
  call_recorder.cpp contents.cpp entry_points.cpp exact.cpp late_calls.cpp process_header.cpp
  recording.cpp completions.cpp device_recorder.cpp memory_watch.cpp shadow.cpp snapshot_process.cpp write_set.cpp)
target_link_libraries(hsarr_recorder PRIVATE hsarr_capture)

hsarr_shared_library(hsarr_recorder_tap OUTPUT_NAME hsarr-recorder-tap EXPORTS tap.map SOURCES tap.cpp)
target_link_libraries(hsarr_recorder_tap PRIVATE hsarr_recorder hsarr_api)

add_executable(hsarr_snapshot snapshot_main.cpp)
target_link_libraries(hsarr_snapshot PRIVATE hsarr_capture)
target_link_options(hsarr_snapshot PRIVATE LINKER:--as-needed)
set_target_properties(hsarr_snapshot PROPERTIES
  OUTPUT_NAME hsarr-snapshot RUNTIME_OUTPUT_DIRECTORY "${HSARR_LIBRARY_DIR}")
install(TARGETS hsarr_snapshot RUNTIME DESTINATION "${HSARR_LIBRARY_SUBDIR}")
add_dependencies(hsarr_recorder hsarr_snapshot)
