# Kernels race on purpose, and the stand-in is preloaded into programs with no sanitizer's runtime.
# So only the fuzzer's build checks the interpreter.
set(unsanitized $<$<NOT:$<BOOL:${HSARR_FUZZ}>>:-fno-sanitize=all>)

add_library(hsarr_encoding STATIC encoding.cpp)
target_compile_options(hsarr_encoding PRIVATE ${unsanitized})

add_library(hsarr_gpu STATIC argument_use.cpp decode.cpp flow_graph.cpp footprint.cpp
  references.cpp values.cpp stores/block_order.cpp stores/bounds.cpp stores/condition.cpp
  stores/density.cpp stores/formulas.cpp stores/stepper.cpp stores/store_flow.cpp
  stores/sum.cpp stores/work_item.cpp)
target_link_libraries(hsarr_gpu PRIVATE hsarr_encoding)

if(NOT HSARR_RECORDER_ONLY)
  add_subdirectory(interpreter)
endif()
