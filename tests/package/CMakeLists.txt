# Each way of installing, by the commands of docs/install.md. stranger.sh explains.
function(hsarr_package_test name script)
  add_test(NAME Package.${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/${script}" "${PROJECT_BINARY_DIR}")
  set_tests_properties(Package.${name} PROPERTIES LABELS "package;once" TIMEOUT 900 SKIP_RETURN_CODE 77
    ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};HSA_HEADERS=${HSARR_HSA_INCLUDE_DIR};ROCR=${HSARR_HSA_LIBRARY};${ARGN}"
    ENVIRONMENT_MODIFICATION "PATH=path_list_prepend:${cmake_dir}")
endfunction()

cmake_path(GET CMAKE_COMMAND PARENT_PATH cmake_dir)
hsarr_versioned_names(compilers clang++)
find_program(HSARR_OTHER_COMPILER NAMES ${compilers} DOC "What the package tests build hsarr with")
if(NOT HSARR_SANITIZE)
  hsarr_package_test(Deb deb)
  hsarr_package_test(Tarball tarball)
  hsarr_package_test(FetchContentWithClang fetch-content CXX=${HSARR_OTHER_COMPILER}
                     GOOGLETEST_DIR=$<TARGET_FILE_DIR:GTest::gmock_main>)
  hsarr_package_test(RecorderAloneWithClang recorder-alone CXX=${HSARR_OTHER_COMPILER})
  # They take longest, so they start first.
  set_tests_properties(Package.FetchContentWithClang Package.RecorderAloneWithClang PROPERTIES COST 60)
endif()

# Only so that the linter knows how this is compiled.
add_library(hsarr_consumer_sources OBJECT EXCLUDE_FROM_ALL ../consumer/queue_counter_test.cpp)
target_link_libraries(hsarr_consumer_sources PRIVATE hsarr_kit GTest::gmock)
