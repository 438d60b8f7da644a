function(hsarr_architecture_test name script)
  add_test(NAME Architecture.${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/${script}" ${ARGN})
  set_tests_properties(Architecture.${name} PROPERTIES LABELS "architecture;once" TIMEOUT 60)
endfunction()

hsarr_architecture_test(IncludesFollowTheTable check-includes "${PROJECT_SOURCE_DIR}")
hsarr_architecture_test(TheSimulatorsFoldersFormNoCycle check-cycles "${PROJECT_SOURCE_DIR}" mock_hsa)
hsarr_architecture_test(TheChecksFindWhatBreaksTheRules check-the-check)
