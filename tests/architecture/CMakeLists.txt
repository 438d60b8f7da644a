add_test(NAME Architecture.IncludesFollowTheTable
         COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check-includes" "${PROJECT_SOURCE_DIR}")
add_test(NAME Architecture.TheCheckFindsWhatBreaksTheRules
         COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check-the-check")
set_tests_properties(Architecture.IncludesFollowTheTable Architecture.TheCheckFindsWhatBreaksTheRules
                     PROPERTIES LABELS "architecture;once" TIMEOUT 60)
