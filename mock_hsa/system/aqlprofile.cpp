// A stand-in for AMD's aqlprofile library, which profilers link even when they only trace.
//
// Hardware counters and thread traces are not simulated, so whatever would build packets or give
// results fails, which tools take to mean that the GPU offers neither. Such functions read no
// argument, and so need none declared; that also serves releases whose signatures differ.
#include <hsa/hsa.h>

#include <atomic>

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

// A handle only ever comes back to functions that refuse it.
HSARR_EXPORT hsa_status_t aqlprofile_register_agent(uint64_t* handle, const void* description) {
  static std::atomic<uint64_t> registered{0};
  if (!handle || !description) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  *handle = registered++;
  return HSA_STATUS_SUCCESS;
}

// There is nothing to list and nothing to delete.
HSARR_EXPORT hsa_status_t aqlprofile_iterate_event_ids() { return HSA_STATUS_SUCCESS; }
HSARR_EXPORT hsa_status_t hsa_ven_amd_aqlprofile_iterate_event_ids() { return HSA_STATUS_SUCCESS; }
HSARR_EXPORT void aqlprofile_att_parser_iterate_event_list() {}
HSARR_EXPORT void aqlprofile_att_delete_packets() {}
HSARR_EXPORT void aqlprofile_pmc_delete_packets() {}

HSARR_REFUSED(aqlprofile_att_codeobj_marker)
HSARR_REFUSED(aqlprofile_att_create_packets)
HSARR_REFUSED(aqlprofile_att_iterate_data)
HSARR_REFUSED(aqlprofile_att_parse_data)
HSARR_REFUSED(aqlprofile_get_pmc_info)
HSARR_REFUSED(aqlprofile_iterate_event_coord)
HSARR_REFUSED(aqlprofile_pmc_create_packets)
HSARR_REFUSED(aqlprofile_pmc_iterate_data)
HSARR_REFUSED(aqlprofile_register_agent_info)
HSARR_REFUSED(aqlprofile_validate_pmc_event)
HSARR_REFUSED(hsa_ven_amd_aqlprofile_att_marker)
HSARR_REFUSED(hsa_ven_amd_aqlprofile_get_info)
HSARR_REFUSED(hsa_ven_amd_aqlprofile_iterate_data)
HSARR_REFUSED(hsa_ven_amd_aqlprofile_iterate_event_coord)
HSARR_REFUSED(hsa_ven_amd_aqlprofile_legacy_get_pm4)
HSARR_REFUSED(hsa_ven_amd_aqlprofile_read)
HSARR_REFUSED(hsa_ven_amd_aqlprofile_start)
HSARR_REFUSED(hsa_ven_amd_aqlprofile_stop)
HSARR_REFUSED(hsa_ven_amd_aqlprofile_validate_event)
