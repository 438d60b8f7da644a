add_library(hsarr_analysis STATIC
  context.cpp filter.cpp input.cpp recorded_work.cpp statistics.cpp work_comparison.cpp work_text.cpp)
target_link_libraries(hsarr_analysis PUBLIC hsarr_capture)
