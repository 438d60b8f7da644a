// Stands for AMD's aqlprofile. Its blocks have two dies, three instances and two arrays.
#include <hsa/hsa.h>

#include "mock_hsa/system/aqlprofile.h"

namespace hsarr::aqlprofile {

HSARR_EXPORT hsa_status_t aqlprofile_register_agent(uint64_t* handle,
                                                    const AgentInfo* /*description*/) {
  *handle = 77;
  return HSA_STATUS_SUCCESS;
}

HSARR_EXPORT hsa_status_t aqlprofile_iterate_event_coord(uint64_t agent, Event /*event*/,
                                                         uint64_t /*sample*/,
                                                         CoordinateVisitor visit, void* data) {
  visit(0, 0, 2, 0, "XCD", data);
  visit(1, 5, 3, 0, "INSTANCE", data);
  visit(2, 3, 2, 0, "SA", data);
  return agent == 77 ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_INVALID_AGENT;
}

}  // namespace hsarr::aqlprofile
