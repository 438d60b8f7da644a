hsarr_shared_library(hsarr_replayer OUTPUT_NAME hsarr-replayer EXPORTS replayer.map SOURCES
  answers.cpp call_key.cpp failures.cpp log_choice.cpp preload.cpp replay.cpp script.cpp session.cpp
  device_replay.cpp recorded_work.cpp region_pairs.cpp restorer.cpp verdicts.cpp work_comparison.cpp
  work_queue.cpp work_text.cpp)
target_include_directories(hsarr_replayer PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_link_libraries(hsarr_replayer PUBLIC hsarr_simulator PRIVATE hsarr_capture)
