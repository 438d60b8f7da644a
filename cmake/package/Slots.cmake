# hsarr_write_slots(CATALOG HSA_INCLUDE_DIR FOLDER) writes FOLDER/hsarr/api/slots.def.
#
# It lists those of the catalog's functions that have a slot in these HSA headers, or whose tables
# <hsarr/api/hsa.h> declares itself. hsarr's build writes it, and so does each build that uses the
# installed package, since that one may have other headers.
function(hsarr_write_slots catalog include_dir folder)
  set(header_files "${include_dir}/hsa/hsa_api_trace.h" "${include_dir}/hsa/hsa_ven_amd_loader.h")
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
  set(absent "")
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
    string(REGEX MATCHALL "\\(\"" parameters "${entry}")
    list(LENGTH parameters arity)
    string(FIND "${headers}" "${member}" position)
    if(position GREATER_EQUAL 0 OR table STREQUAL "pc_sampling")
      string(APPEND slots "HSARR_SLOT(${name}, ${table}, ${member}, ${arity})\n")
    else()
      string(APPEND absent "HSARR_ABSENT_SLOT(${name}, ${table}, ${member}, ${arity})\n")
    endif()
  endforeach()
  file(CONFIGURE OUTPUT "${folder}/hsarr/api/slots.def" CONTENT "\
// Generated. HSARR_SLOT(function, table, member of that table, number of parameters)
${slots}#ifdef HSARR_ABSENT_SLOT
${absent}#endif
")
endfunction()
