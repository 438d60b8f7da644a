add_compile_definitions(HSARR_OWN_CODE)

hsarr_shared_library(hsarr_replayer OUTPUT_NAME hsarr-replayer EXPORTS replayer.map SOURCES
  answers/answers.cpp answers/call_key.cpp answers/failures.cpp answers/steady_answers.cpp
  device/between_kernels.cpp device/change_series.cpp device/change_words.cpp
  device/host_writes.cpp device/moved_pointers.cpp device/replaced_words.cpp
  device/device_replay.cpp device/input_checks.cpp device/overtaken_callbacks.cpp
  device/pacing.cpp device/recorded_samples.cpp device/region_pairs.cpp
  device/restorer.cpp device/work_match.cpp
  device/work_queue.cpp device/work_text.cpp exact/exact.cpp exact/exact_log.cpp
  exact/exact_results.cpp indexed_log.cpp log_choice.cpp player/live_call.cpp player/live_queues.cpp
  player/live_runtime.cpp player/player.cpp
  player/timeline.cpp player/translator.cpp preload.cpp replay.cpp session.cpp verdicts.cpp)
target_include_directories(hsarr_replayer PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_link_libraries(hsarr_replayer PUBLIC hsarr_simulator PRIVATE hsarr_analysis hsarr_threads)

add_executable(hsarr_player player/main.cpp)
target_link_libraries(hsarr_player PRIVATE hsarr_replayer hsarr_api)
set_target_properties(hsarr_player PROPERTIES
  OUTPUT_NAME hsarr-player RUNTIME_OUTPUT_DIRECTORY "${HSARR_LIBRARY_DIR}" INSTALL_RPATH "$ORIGIN")
install(TARGETS hsarr_player RUNTIME DESTINATION "${HSARR_LIBRARY_SUBDIR}")
hsarr_share_allocator(hsarr_replayer hsarr_player)
