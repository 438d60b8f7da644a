hsarr_test(log_test SOURCES log_test.cpp LIBRARIES hsarr_capture rapidcheck LABELS log
  ENVIRONMENT RC_PARAMS=seed=1)
