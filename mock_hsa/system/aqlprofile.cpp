// A stand-in for AMD's aqlprofile library, which profilers link even when they only trace.
//
// Counters are described in counter_blocks.cpp, and collected in counter_values.cpp. Thread traces
// and the older way to collect counters are not simulated, so whatever would build their packets or
// give results fails. Such functions read no argument, and so need none declared; that also serves
// releases whose signatures differ.
#include "mock_hsa/system/aqlprofile.h"

#include <hsarr/api/process.h>

#include <atomic>

#define HSARR_REFUSED(name) \
  HSARR_EXPORT hsa_status_t name() { return HSA_STATUS_ERROR; }

HSARR_EXPORT uint32_t hsa_ven_amd_aqlprofile_version_major() { return 2; }
HSARR_EXPORT uint32_t hsa_ven_amd_aqlprofile_version_minor() { return 0; }

HSARR_EXPORT hsa_status_t hsa_ven_amd_aqlprofile_error_string(const char** text) {
  if (!text) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  *text = "hsarr does not simulate hardware counters or thread traces";
  return HSA_STATUS_SUCCESS;
}

// A tool may go on without a word, and write an empty table.
HSARR_EXPORT hsa_status_t aqlprofile_att_create_packets() {
  static std::atomic<bool> has_said = false;
  if (!has_said.exchange(true))
    hsarr::report("a tool asks for a thread trace, which is not simulated.");
  return HSA_STATUS_ERROR;
}

// There is nothing to list and nothing to delete.
HSARR_EXPORT hsa_status_t hsa_ven_amd_aqlprofile_iterate_event_ids() { return HSA_STATUS_SUCCESS; }
HSARR_EXPORT void aqlprofile_att_parser_iterate_event_list() {}
HSARR_EXPORT void aqlprofile_att_delete_packets() {}

HSARR_REFUSED(aqlprofile_att_codeobj_marker)
HSARR_REFUSED(aqlprofile_att_iterate_data)
HSARR_REFUSED(aqlprofile_att_parse_data)
HSARR_REFUSED(hsa_ven_amd_aqlprofile_att_marker)
HSARR_REFUSED(hsa_ven_amd_aqlprofile_iterate_data)
HSARR_REFUSED(hsa_ven_amd_aqlprofile_legacy_get_pm4)
HSARR_REFUSED(hsa_ven_amd_aqlprofile_read)
HSARR_REFUSED(hsa_ven_amd_aqlprofile_start)
HSARR_REFUSED(hsa_ven_amd_aqlprofile_stop)
