# hsarr_add_tests(TARGET [MACHINE machine | LOG file-or-folder | REAL | RECORD folder]
#                 [TOOLS tool...] [ADAPTER adapter] [FILTER gtest-filter] [PREFIX text]
#                 [LABELS label...] [ENVIRONMENT VAR=value...] [LAUNCHER command...]
#                 [TIMEOUT seconds])
#
# Adds each GoogleTest test of TARGET to CTest, to run in a process of its own. A tool or an adapter
# is a target or a path. docs/kit.md has the details.
function(hsarr_add_tests target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "REAL" "MACHINE;LOG;RECORD;ADAPTER;FILTER;PREFIX;TIMEOUT"
                        "TOOLS;LABELS;ENVIRONMENT;LAUNCHER")
  set(backends "")
  foreach(backend MACHINE LOG REAL RECORD)
    if(arg_${backend})
      list(APPEND backends ${backend})
    endif()
  endforeach()
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "hsarr_add_tests does not take: ${arg_UNPARSED_ARGUMENTS}")
  elseif(backends MATCHES ";")
    message(FATAL_ERROR "hsarr_add_tests takes one of ${backends}. Call it once for each, with a PREFIX.")
  elseif(NOT TARGET ${target})
    message(FATAL_ERROR "hsarr_add_tests: ${target} is not a target. If you meant hsarr::suites, "
                        "hsarr must be built where it can find GoogleTest and GoogleMock.")
  elseif((arg_REAL OR arg_RECORD) AND NOT HSARR_ROCM_LIB_DIR)
    message(FATAL_ERROR "hsarr_add_tests: ${backends} needs the real libhsa-runtime64, which was "
                        "not found when hsarr was configured. Install it, or set ROCM_PATH.")
  endif()

  set(needed ${target})
  set(environment ${arg_ENVIRONMENT})
  set(modifications "")
  if(arg_REAL OR arg_RECORD)
    list(APPEND environment HSARR_TEST_REAL=1)
    list(APPEND modifications "LD_LIBRARY_PATH=path_list_prepend:${HSARR_ROCM_LIB_DIR}")
  else()
    list(APPEND needed hsarr::system hsarr::replayer hsarr::aqlprofile hsarr::runtime_unversioned)
    list(APPEND environment HSARR_TEST_REAL=0)
    list(APPEND modifications "LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:hsarr::system>"
         "LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:hsarr::runtime>")
    # LD_PRELOAD cannot quote a space, so its libraries are found through the search path. The
    # replayer does nothing without a log, but has to be there first to tell threads apart. If hsarr
    # itself was built with a sanitizer, they would crash any shell that a test starts.
    if(NOT HSARR_SANITIZE)
      list(APPEND modifications "LD_PRELOAD=path_list_append:$<TARGET_FILE_NAME:hsarr::system>"
           "LD_PRELOAD=path_list_append:$<TARGET_FILE_NAME:hsarr::replayer>"
           "ASAN_OPTIONS=path_list_prepend:verify_asan_link_order=0")
    endif()
  endif()

  if(arg_MACHINE AND EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${arg_MACHINE}")
    cmake_path(ABSOLUTE_PATH arg_MACHINE)
  endif()
  if(arg_MACHINE)
    list(APPEND environment "HSARR_MACHINE=${arg_MACHINE}")
  endif()
  foreach(path arg_LOG arg_RECORD)
    if(${path})
      cmake_path(ABSOLUTE_PATH ${path} NORMALIZE)
    endif()
  endforeach()
  if(arg_LOG)
    list(APPEND environment "HSARR_TEST_LOG=${arg_LOG}")
  endif()
  set(recorder "")
  if(arg_RECORD)
    list(APPEND needed hsarr::cli)
    set(recorder "$<TARGET_FILE:hsarr::cli>")
  endif()

  foreach(libraries arg_TOOLS arg_ADAPTER)
    set(paths "")
    foreach(library IN LISTS ${libraries})
      if(TARGET "${library}")
        list(APPEND needed ${library})
        list(APPEND paths "$<TARGET_FILE:${library}>")
      else()
        list(APPEND paths "${library}")
      endif()
    endforeach()
    set(${libraries} "${paths}")
  endforeach()
  if(arg_ADAPTER)
    list(APPEND environment "HSARR_ADAPTER=${arg_ADAPTER}")
  endif()

  # As a subproject, hsarr builds nothing that is not asked for.
  if(NOT TARGET hsarr_test_needs)
    add_custom_target(hsarr_test_needs ALL)
  endif()
  add_dependencies(hsarr_test_needs ${needed})

  # CTest lists the tests when it starts.
  set(script "")
  set(program "$<TARGET_FILE:${target}>")
  foreach(name program recorder environment modifications arg_TOOLS arg_LOG arg_RECORD arg_FILTER
          arg_PREFIX arg_LABELS arg_LAUNCHER arg_TIMEOUT)
    string(APPEND script "set(${name} [==[${${name}}]==])\n")
  endforeach()
  string(APPEND script "include([==[${CMAKE_CURRENT_FUNCTION_LIST_DIR}/DiscoverTests.cmake]==])\n")
  string(MD5 hash "${script}")
  set(file "${CMAKE_CURRENT_BINARY_DIR}/hsarr-tests-${hash}")
  file(GENERATE OUTPUT "${file}-$<CONFIG>.cmake" CONTENT "${script}")
  get_property(multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  set(configuration "${CMAKE_BUILD_TYPE}")
  if(multi_config)
    set(configuration "\${CTEST_CONFIGURATION_TYPE}")
  endif()
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${file}-${configuration}.cmake")
endfunction()
