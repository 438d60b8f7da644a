add_library(hsarr_code STATIC code_object.cpp isa.cpp message_pack.cpp metadata.cpp
  transfer.cpp)
target_link_libraries(hsarr_code PRIVATE hsarr_api PkgConfig::HSARR_ELF)
