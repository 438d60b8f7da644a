add_library(hsarr_model STATIC batch_copy.cpp object_names.cpp packet.cpp resources.cpp)
target_link_libraries(hsarr_model PUBLIC hsarr_api hsarr_code hsarr_machine)
