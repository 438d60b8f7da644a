add_library(hsarr_code STATIC code_object.cpp isa.cpp message_pack.cpp metadata.cpp
  transfer.cpp)
target_link_libraries(hsarr_code PRIVATE hsarr_api PkgConfig::HSARR_ELF)

# What only recording, replay and the readers ask of code.
add_library(hsarr_module STATIC mangled_name.cpp module.cpp)
target_link_libraries(hsarr_module PUBLIC hsarr_code hsarr_gpu PRIVATE hsarr_api PkgConfig::HSARR_XXHASH)
