# These are part of the installed hsarr::api, whose users call hsarr::report.
target_sources(hsarr_api PRIVATE libraries.cpp process.cpp)
target_include_directories(hsarr_api PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")

# What links the simulator shares C++ objects with it, and with tests. Only a self-contained build
# needs this for that; the others describe it for the linter.
add_library(hsarr_programs_allocator OBJECT EXCLUDE_FROM_ALL programs_allocator.cpp)
function(hsarr_share_allocator)
  if(HSARR_SELF_CONTAINED)
    foreach(target IN LISTS ARGN)
      target_sources(${target} PRIVATE $<TARGET_OBJECTS:hsarr_programs_allocator>)
    endforeach()
  endif()
endfunction()
