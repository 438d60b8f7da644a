add_executable(hsarr
  check.cpp cxx_library.cpp diff.cpp dump.cpp export.cpp json.cpp launcher.cpp log_name.cpp machines.cpp
  main.cpp output.cpp output_file.cpp record.cpp search.cpp simulate.cpp stats.cpp test.cpp trim.cpp)
target_link_libraries(hsarr PRIVATE hsarr_readers hsarr_search CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(hsarr PRIVATE
  HSARR_RECORDER_ONLY=$<BOOL:${HSARR_RECORDER_ONLY}>
  HSARR_STANDIN_MAX_GPUS=${HSARR_STANDIN_MAX_GPUS}
  HSARR_VERSION="${PROJECT_VERSION}" HSARR_LIBRARY_SUBDIR="${HSARR_LIBRARY_SUBDIR}")
set_target_properties(hsarr PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
# CLI11 takes long to optimise, and parsing a command line need not be fast.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
add_dependencies(hsarr hsarr_recorder_tap hsarr_recorder_top hsarr_turns)
add_executable(hsarr::cli ALIAS hsarr)
set_target_properties(hsarr PROPERTIES EXPORT_NAME cli)
install(TARGETS hsarr EXPORT hsarr RUNTIME DESTINATION bin)
