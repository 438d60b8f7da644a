hsarr_test(faults_test SOURCES faults_test.cpp LIBRARIES hsarr_api LABELS faults)
target_compile_definitions(faults_test PRIVATE TRACER="$<TARGET_FILE:hsarr_tracer>")
add_dependencies(faults_test hsarr hsarr_standin hsarr_tracer)
