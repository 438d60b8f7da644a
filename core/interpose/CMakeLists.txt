add_library(hsarr_interpose STATIC
  arguments.cpp callbacks.cpp device_map.cpp doorbells.cpp function_table.cpp layer.cpp
  live_work.cpp machine_objects.cpp owners.cpp)
target_link_libraries(hsarr_interpose PUBLIC hsarr_log Threads::Threads ${CMAKE_DL_LIBS})
