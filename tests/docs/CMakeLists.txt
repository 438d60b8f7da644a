# The manual's examples and commands are taken from its pages, so they cannot drift.
set(pages docs/kit.md docs/faults.md docs/schedules.md README.md)
list(TRANSFORM pages PREPEND "${PROJECT_SOURCE_DIR}/")
add_custom_command(OUTPUT examples.cpp DEPENDS gather-examples ${pages}
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/gather-examples" examples.cpp ${pages} VERBATIM)
add_executable(docs_examples examples.cpp)
target_link_libraries(docs_examples PRIVATE hsarr_kit hsarr_tracer queue_counter GTest::gmock_main)
target_compile_definitions(docs_examples PRIVATE MY_TOOL_LIBRARY="$<TARGET_FILE:hsarr_tracer>")
target_compile_options(docs_examples PRIVATE -O0)

add_library(queue_counter SHARED ../consumer/queue_counter.cpp)
target_link_libraries(queue_counter PRIVATE hsarr_rocm_headers)
set_target_properties(queue_counter PROPERTIES CXX_VISIBILITY_PRESET default)

hsarr_add_tests(docs_examples PREFIX Docs. LABELS docs FILTER "-QueueCounter.*")
hsarr_add_tests(docs_examples PREFIX Docs. LABELS docs FILTER "QueueCounter.*" MACHINE mi250x
                TOOLS queue_counter)

function(hsarr_docs_test name script)
  add_test(NAME Docs.${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/${script}" "${PROJECT_BINARY_DIR}")
  set_tests_properties(Docs.${name} PROPERTIES LABELS "docs;once" TIMEOUT 120)
endfunction()
hsarr_docs_test(CommandsRun run-commands)
hsarr_docs_test(LinksAndQuotationsHold check-pages)
hsarr_docs_test(ManualPageFollowsTheHelp check-manual-page)
hsarr_docs_test(CompletionFollowsTheHelp check-completion)

# The guides use the system's hipcc, and install this build.
set(guides docs/first-replay.md docs/divergences.md docs/test-suites.md docs/first-test.md docs/races.md)
if(TARGET hip_scenarios)
  add_test(NAME Docs.GuidesPrintWhatTheyShow WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
           COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run_guides.py" "${PROJECT_BINARY_DIR}" ${guides})
  set_tests_properties(Docs.GuidesPrintWhatTheyShow PROPERTIES LABELS "docs;once" TIMEOUT 600
                       SKIP_RETURN_CODE 77)
endif()
