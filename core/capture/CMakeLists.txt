add_library(hsarr_capture STATIC
  arguments.cpp callbacks.cpp describe.cpp doorbells.cpp function_table.cpp layer.cpp
  machine_objects.cpp names.cpp process_identity.cpp snapshot.cpp threads.cpp
  device_map.cpp turns.cpp turns_watcher.cpp work.cpp)
target_link_libraries(hsarr_capture PUBLIC hsarr_code_object hsarr_log Threads::Threads ${CMAKE_DL_LIBS})

hsarr_shared_library(hsarr_turns OUTPUT_NAME hsarr-turns EXPORTS turns.map SOURCES
  turns_hashing.cpp turns_libc.cpp)
target_link_libraries(hsarr_turns PRIVATE hsarr_api ${CMAKE_DL_LIBS})
