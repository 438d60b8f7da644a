add_library(hsarr_interpose STATIC
  arguments.cpp callbacks.cpp cpu_copies.cpp
  device_map.cpp doorbells.cpp function_table.cpp image_transfer.cpp layer.cpp
  live_work.cpp  owners.cpp signal_handlers.cpp)
target_link_libraries(hsarr_interpose PUBLIC hsarr_log Threads::Threads ${CMAKE_DL_LIBS})
