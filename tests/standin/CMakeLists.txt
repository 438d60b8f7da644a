hsarr_test(standin_test SOURCES standin_test.cpp)
add_dependencies(standin_test hsarr_standin)
