add_subdirectory(api)
add_subdirectory(machine)
add_subdirectory(log)
add_subdirectory(capture)
