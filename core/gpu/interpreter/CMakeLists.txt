add_library(hsarr_interpreter STATIC addresses.cpp control.cpp core.cpp cores.cpp
  cross_lane.cpp device.cpp execution.cpp failure.cpp instructions.cpp loads_and_stores.cpp
  matrix.cpp packed.cpp step.cpp vector.cpp workgroup.cpp)
target_link_libraries(hsarr_interpreter PRIVATE hsarr_encoding hsarr_fmt Threads::Threads)
# Integers wrap, and floats round, just where the instruction set says so.
target_compile_options(hsarr_interpreter PRIVATE
  -fwrapv -fno-strict-aliasing -ffp-contract=off -fno-math-errno -fno-trapping-math -ftree-vectorize ${unsanitized})
