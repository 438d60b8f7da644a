hsarr_test(machine_test SOURCES machine_test.cpp rocminfo_test.cpp LIBRARIES hsarr_machine LABELS machine)
