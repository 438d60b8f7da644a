add_library(hsarr_inspect STATIC activity.cpp lock_waits.cpp spin_probe.cpp stack.cpp)
target_link_libraries(hsarr_inspect PUBLIC hsarr_api)

# Apart, because the recorder has no use for names.
add_library(hsarr_names STATIC names.cpp)
target_link_libraries(hsarr_names PUBLIC hsarr_inspect PRIVATE hsarr_module)
