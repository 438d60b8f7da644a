hsarr_test(machine_test SOURCES command_test.cpp machine_test.cpp rocminfo_test.cpp
  LIBRARIES hsarr_machine LABELS machine)
add_dependencies(machine_test hsarr hsarr_standin)
