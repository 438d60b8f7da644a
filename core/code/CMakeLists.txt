add_library(hsarr_code STATIC code_object.cpp isa.cpp message_pack.cpp metadata.cpp
  shared_object.cpp stream_words.cpp transfer.cpp)
target_link_libraries(hsarr_code PUBLIC hsarr_libelf PRIVATE hsarr_api)

# What only recording, replay and the readers ask of code.
add_library(hsarr_module STATIC mangled_name.cpp module.cpp)
target_link_libraries(hsarr_module PUBLIC hsarr_code hsarr_gpu PRIVATE hsarr_api hsarr_xxhash)
