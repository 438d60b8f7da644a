hsarr_test(api_test
  SOURCES byte_ranges_test.cpp catalog_test.cpp pointer_words_test.cpp release_test.cpp value_test.cpp
  LIBRARIES hsarr_api LABELS api)
target_compile_definitions(api_test PRIVATE HSA_HEADERS="${HSARR_HSA_INCLUDE_DIR}/hsa")
