add_library(hsarr_code_object STATIC code_object.cpp isa.cpp message_pack.cpp metadata.cpp)
target_link_libraries(hsarr_code_object PRIVATE PkgConfig::HSARR_ELF)
