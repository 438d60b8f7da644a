hsarr_test(code_object_test SOURCES code_object_test.cpp
           LIBRARIES hsarr_code_object hsarr_test_kernels LABELS simulator)
