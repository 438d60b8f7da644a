add_library(hsarr_threads STATIC turns.cpp turns_watcher.cpp)
target_link_libraries(hsarr_threads PUBLIC hsarr_inspect hsarr_interpose)

hsarr_shared_library(hsarr_turns OUTPUT_NAME hsarr-turns EXPORTS turns.map SOURCES
  turns_hashing.cpp turns_libc.cpp)
target_link_libraries(hsarr_turns PRIVATE hsarr_api ${CMAKE_DL_LIBS})
if(HSARR_SANITIZE)
  # It calls Turns without linking it, so it lacks the type information that this check needs.
  target_compile_options(hsarr_turns PRIVATE -fno-sanitize=vptr)
endif()
