# The manual page and bash completion. Both take the commands and options from `hsarr --help`.
set(page "${PROJECT_BINARY_DIR}/share/man/man1/hsarr.1")
add_custom_command(OUTPUT "${page}.gz" DEPENDS hsarr write-page hsarr.1.in
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/write-page" $<TARGET_FILE:hsarr> "${page}" VERBATIM)
add_custom_target(hsarr_manual ALL DEPENDS "${page}.gz")

install(FILES "${page}.gz" DESTINATION share/man/man1)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME hsarr)
