add_library(hsarr_gpu STATIC argument_use.cpp decode.cpp flow_graph.cpp footprint.cpp interval.cpp
  references.cpp values.cpp)
