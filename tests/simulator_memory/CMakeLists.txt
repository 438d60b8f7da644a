hsarr_test(simulator_memory_test SOURCES code_and_images_test.cpp code_object_test.cpp memory_test.cpp
           transfer_test.cpp
           LIBRARIES hsarr_runtime hsarr_code hsarr_test_kernels ${CMAKE_DL_LIBS}
           LABELS simulator)
