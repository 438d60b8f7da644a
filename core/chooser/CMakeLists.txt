# chooser.h says who links these, and thread.h why they are never instrumented.
add_library(hsarr_chooser_code OBJECT choice.cpp deadlock.cpp hooks_locks.cpp hooks_threads.cpp
  hooks_time.cpp hooks_waits.cpp real.cpp thread_chooser.cpp watcher.cpp)
target_link_libraries(hsarr_chooser_code PUBLIC hsarr_schedule hsarr_names)
target_compile_options(hsarr_chooser_code PRIVATE -fno-sanitize=all)

# A version script that gives versions cannot also hide everything else.
function(hsarr_link_chooser target)
  target_link_libraries(${target} PRIVATE hsarr_chooser_code)
  target_link_options(${target} PRIVATE LINKER:--exclude-libs,ALL)
  hsarr_share_allocator(${target})
endfunction()

hsarr_shared_library(hsarr_chooser OUTPUT_NAME hsarr-chooser EXPORTS chooser.map SOURCES
  ../threads/turns_hashing.cpp)
hsarr_link_chooser(hsarr_chooser)
