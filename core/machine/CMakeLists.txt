add_library(hsarr_machine STATIC machine.cpp)
target_link_libraries(hsarr_machine PUBLIC hsarr_api)
