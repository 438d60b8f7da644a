# `./dev fuzz` builds and runs this. Other builds only describe it, for the linter.
add_library(hsarr_fuzz_targets OBJECT EXCLUDE_FROM_ALL
  code_object_target.cpp entry.cpp kernel_target.cpp log_target.cpp text_targets.cpp)
target_link_libraries(hsarr_fuzz_targets PUBLIC hsarr_analysis hsarr_schedule hsarr_test_gpu)

if(HSARR_FUZZ)
  # The libraries that hold these export too little to be linked.
  set(parsers replayer/answers/answers.cpp replayer/answers/call_key.cpp
    replayer/answers/failures.cpp replayer/indexed_log.cpp)
  list(TRANSFORM parsers PREPEND "${PROJECT_SOURCE_DIR}/")
  add_executable(hsarr_fuzz ${parsers})
  target_link_libraries(hsarr_fuzz PRIVATE hsarr_fuzz_targets hsarr_interpose -fsanitize=fuzzer)
endif()
