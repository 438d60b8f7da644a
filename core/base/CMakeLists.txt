# These are part of the installed hsarr::api, whose users call hsarr::report.
target_sources(hsarr_api PRIVATE libraries.cpp process.cpp)
target_include_directories(hsarr_api PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
