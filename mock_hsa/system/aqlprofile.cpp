// A stand-in for AMD's aqlprofile library, which profilers link even when they only trace.
//
// Hardware counters and thread traces are not simulated, so whatever would build packets or give
// results fails, and counter_blocks.cpp only describes the counters. Such functions read no
// argument, and so need none declared; that also serves releases whose signatures differ.
#include <hsa/hsa.h>

#include <atomic>
#include <cstdio>

#define HSARR_EXPORT extern "C" __attribute__((visibility("default")))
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
static hsa_status_t refuse_aloud() {
  static std::atomic<bool> has_said = false;
  if (!has_said.exchange(true))
    std::fputs(
        "hsarr: a tool asks for hardware counters or a thread trace, which are not simulated.\n",
        stderr);
  return HSA_STATUS_ERROR;
}
HSARR_EXPORT hsa_status_t aqlprofile_att_create_packets() { return refuse_aloud(); }
HSARR_EXPORT hsa_status_t aqlprofile_pmc_create_packets() { return refuse_aloud(); }

// There is nothing to list and nothing to delete.
HSARR_EXPORT hsa_status_t hsa_ven_amd_aqlprofile_iterate_event_ids() { return HSA_STATUS_SUCCESS; }
HSARR_EXPORT void aqlprofile_att_parser_iterate_event_list() {}
HSARR_EXPORT void aqlprofile_att_delete_packets() {}
HSARR_EXPORT void aqlprofile_pmc_delete_packets() {}

HSARR_REFUSED(aqlprofile_att_codeobj_marker)
HSARR_REFUSED(aqlprofile_att_iterate_data)
HSARR_REFUSED(aqlprofile_att_parse_data)
HSARR_REFUSED(aqlprofile_pmc_iterate_data)
HSARR_REFUSED(hsa_ven_amd_aqlprofile_att_marker)
HSARR_REFUSED(hsa_ven_amd_aqlprofile_get_info)
HSARR_REFUSED(hsa_ven_amd_aqlprofile_iterate_data)
HSARR_REFUSED(hsa_ven_amd_aqlprofile_iterate_event_coord)
HSARR_REFUSED(hsa_ven_amd_aqlprofile_legacy_get_pm4)
HSARR_REFUSED(hsa_ven_amd_aqlprofile_read)
HSARR_REFUSED(hsa_ven_amd_aqlprofile_start)
HSARR_REFUSED(hsa_ven_amd_aqlprofile_stop)
HSARR_REFUSED(hsa_ven_amd_aqlprofile_validate_event)
