hsarr_test(log_test SOURCES limits_test.cpp log_test.cpp short_forms_test.cpp
  LIBRARIES hsarr_analysis rapidcheck LABELS log ENVIRONMENT RC_PARAMS=seed=1)
add_dependencies(log_test hsarr)
