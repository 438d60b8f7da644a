add_library(hsarr_model STATIC packet.cpp)
target_link_libraries(hsarr_model PUBLIC hsarr_api hsarr_code)
