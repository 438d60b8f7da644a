hsarr_shared_library(hsarr_recorder OUTPUT_NAME hsarr-recorder EXPORTS recorder.map SOURCES
  bypasses.cpp calls/call_recorder.cpp calls/contents.cpp calls/late_calls.cpp calls/tool_calls.cpp
  device/completions.cpp
  device/device_recorder.cpp device/guarded_pages.cpp device/kernel_watch.cpp device/memory_watch.cpp
  device/page_guard.cpp device/reach.cpp device/sample_recorder.cpp
  device/second_mapping.cpp device/shadow.cpp device/stream_word_watch.cpp device/stream_words.cpp
  device/thread_rest.cpp device/transfer_watch.cpp device/watched_region.cpp device/write_set.cpp
  endings.cpp entry_points.cpp exact/exact.cpp process_header.cpp recording.cpp snapshot/snapshot_process.cpp)
target_link_libraries(hsarr_recorder PRIVATE hsarr_threads)

foreach(end tap top)
  hsarr_shared_library(hsarr_recorder_${end} OUTPUT_NAME hsarr-recorder-${end} EXPORTS tap.map SOURCES ${end}.cpp)
  target_link_libraries(hsarr_recorder_${end} PRIVATE hsarr_recorder hsarr_api)
endforeach()

add_executable(hsarr_snapshot snapshot/snapshot.cpp snapshot/snapshot_main.cpp)
target_link_libraries(hsarr_snapshot PRIVATE hsarr_interpose)
target_link_options(hsarr_snapshot PRIVATE LINKER:--as-needed)
set_target_properties(hsarr_snapshot PROPERTIES
  OUTPUT_NAME hsarr-snapshot RUNTIME_OUTPUT_DIRECTORY "${HSARR_LIBRARY_DIR}")
install(TARGETS hsarr_snapshot RUNTIME DESTINATION "${HSARR_LIBRARY_SUBDIR}")
add_dependencies(hsarr_recorder hsarr_snapshot)
