hsarr_shared_library(hsarr_replayer OUTPUT_NAME hsarr-replayer EXPORTS replayer.map SOURCES
  answers.cpp call_key.cpp failures.cpp log_choice.cpp preload.cpp replay.cpp script.cpp session.cpp steady_answers.cpp
  device_replay.cpp region_pairs.cpp restorer.cpp verdicts.cpp work_comparison.cpp
  exact.cpp exact_log.cpp exact_results.cpp work_queue.cpp work_text.cpp
  player/live_call.cpp player/player.cpp player/timeline.cpp player/translator.cpp)
target_include_directories(hsarr_replayer PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_link_libraries(hsarr_replayer PUBLIC hsarr_simulator PRIVATE hsarr_analysis)

add_executable(hsarr_player player/main.cpp)
target_link_libraries(hsarr_player PRIVATE hsarr_replayer hsarr_api)
set_target_properties(hsarr_player PROPERTIES
  OUTPUT_NAME hsarr-player RUNTIME_OUTPUT_DIRECTORY "${HSARR_LIBRARY_DIR}" INSTALL_RPATH "$ORIGIN")
install(TARGETS hsarr_player RUNTIME DESTINATION "${HSARR_LIBRARY_SUBDIR}")
