# What a run needs, and what its search does.
add_library(hsarr_schedule STATIC follower.cpp run_file.cpp schedule.cpp)
target_link_libraries(hsarr_schedule PUBLIC hsarr_inspect)

add_library(hsarr_search STATIC child.cpp command.cpp explain.cpp search.cpp shrink.cpp)
target_link_libraries(hsarr_search PUBLIC hsarr_schedule PRIVATE hsarr_names rt)
