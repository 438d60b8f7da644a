# slots.def lists the catalog's functions that this build can serve: those with a slot in the
# installed headers, and those whose tables <hsarr/api/hsa.h> declares itself. A slot that the
# catalog lacks is left out, so the build still works and the catalog's test names the slot.
set(catalog "${CMAKE_CURRENT_SOURCE_DIR}/include/hsarr/api/functions.def")
set(header_files "${HSARR_HSA_INCLUDE_DIR}/hsa/hsa_api_trace.h" "${HSARR_HSA_INCLUDE_DIR}/hsa/hsa_ven_amd_loader.h")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${catalog}" ${header_files})
set(headers "")
foreach(header IN LISTS header_files)
  file(READ "${header}" text)
  string(APPEND headers "${text}")
endforeach()

file(READ "${catalog}" text)
string(REGEX REPLACE "//[^\n]*" "" text "${text}")
string(REPLACE "\nHSARR_FUNCTION(" ";" entries "${text}")
set(slots "")
foreach(entry IN LISTS entries)
  if(NOT entry MATCHES "^(hsa_[a-z0-9_]+),[ \n]*([a-z_]+),")
    continue()
  endif()
  set(name ${CMAKE_MATCH_1})
  set(table ${CMAKE_MATCH_2})
  set(member ${name}_fn)
  if(table STREQUAL "loader")
    set(member ${name})
  endif()
  string(FIND "${headers}" "${member}" position)
  if(position GREATER_EQUAL 0 OR table STREQUAL "pc_sampling")
    string(REGEX MATCHALL "\\(\"" parameters "${entry}")
    list(LENGTH parameters arity)
    string(APPEND slots "HSARR_SLOT(${name}, ${table}, ${member}, ${arity})\n")
    string(APPEND slots "#define HSARR_HAS_${name} 1\n")
  endif()
endforeach()
file(CONFIGURE OUTPUT include/hsarr/api/slots.def CONTENT
     "// Generated. HSARR_SLOT(function, table, member of that table, number of parameters)\n${slots}")

add_library(hsarr_api STATIC attributes.cpp catalog.cpp faults.cpp slots.cpp types.cpp value.cpp)
target_include_directories(hsarr_api PUBLIC
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}/include>")
target_link_libraries(hsarr_api PUBLIC hsarr_rocm_headers fmt::fmt)
