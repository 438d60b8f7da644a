set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
file(MAKE_DIRECTORY "${generated}")
# By itself, the compiler would take its plug-in from PATH, which may have another version.
cmake_path(GET HSARR_CAPNP_COMPILER PARENT_PATH capnp_dir)
add_custom_command(
  OUTPUT "${generated}/hsarr.capnp.c++" "${generated}/hsarr.capnp.h"
  COMMAND "${HSARR_CAPNP_COMPILER}" compile "-o${capnp_dir}/capnpc-c++:${generated}" hsarr.capnp
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  DEPENDS hsarr.capnp VERBATIM)

add_custom_target(hsarr_log_schema DEPENDS "${generated}/hsarr.capnp.h")

add_library(hsarr_log STATIC "${generated}/hsarr.capnp.c++"
  blob_store.cpp chunk_stream.cpp clock.cpp early_frames.cpp entries.cpp family.cpp finish.cpp
  frame_writer.cpp header.cpp log_file.cpp process_identity.cpp progress.cpp rocm_variables.cpp
  reader.cpp record.cpp rewriter.cpp short_forms.cpp thread_writer.cpp)
target_include_directories(hsarr_log SYSTEM PUBLIC "${generated}")
target_compile_definitions(hsarr_log PRIVATE HSARR_VERSION="${PROJECT_VERSION}")
target_link_libraries(hsarr_log PUBLIC hsarr_machine hsarr_model hsarr_module
  hsarr_capnp hsarr_xxhash hsarr_zstd)
add_dependencies(hsarr_log hsarr_log_schema)
add_dependencies(hsarr_generated_sources hsarr_log_schema)
install(FILES hsarr.capnp DESTINATION share/hsarr)
