add_library(hsarr_machine STATIC
  built_in.cpp check.cpp complete.cpp complete_access.cpp complete_memory.cpp filler.cpp json.cpp
  json_node.cpp json_read.cpp json_write.cpp load.cpp machine.cpp models.cpp rocminfo.cpp
  rocminfo_outline.cpp visible.cpp)
target_link_libraries(hsarr_machine PUBLIC hsarr_api PRIVATE nlohmann_json::nlohmann_json)
