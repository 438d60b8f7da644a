if(NOT HSARR_SANITIZE)
  add_test(NAME Package.ConsumerBuildsAndPassesAgainstAMovedPrefix
           COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/consume" "${PROJECT_BINARY_DIR}"
                   "${PROJECT_SOURCE_DIR}/tests/consumer" $<TARGET_FILE:hsarr_tracer_adapter>)
  set_tests_properties(Package.ConsumerBuildsAndPassesAgainstAMovedPrefix PROPERTIES
    LABELS package TIMEOUT 300
    ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CMAKE_GENERATOR=${CMAKE_GENERATOR}")
endif()

# Only so that the linter knows how these are compiled.
add_library(hsarr_consumer_sources OBJECT EXCLUDE_FROM_ALL ../consumer/queue_counter.cpp
            ../consumer/queue_counter_test.cpp)
target_link_libraries(hsarr_consumer_sources PRIVATE hsarr_kit GTest::gmock)
