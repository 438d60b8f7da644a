// What the parts of our aqlprofile share. Its newer functions have no public header, so their types
// are declared here.
#pragma once

#include <hsa/hsa.h>

#include <string>

#define HSARR_EXPORT extern "C" __attribute__((visibility("default")))

namespace hsarr::aqlprofile {

struct AgentInfo {
  const char* processor;
  uint32_t dies;
  uint32_t engines;
  uint32_t units;
  uint32_t arrays;  // of an engine
};

struct Event {
  uint32_t instance;
  uint32_t number;
  uint32_t flags;
  uint32_t block;
};

struct Profile {
  uint64_t agent;
  const Event* events;
  uint32_t event_count;
};

// What can be asked of a profile.
constexpr uint32_t kBlockCounters = 4;
constexpr uint32_t kBlockId = 5;

using CoordinateVisitor = hsa_status_t (*)(int position, int id, int extent, int coordinate,
                                           const char* dimension, void* data);

// As "SQ", or else its number.
std::string name_of_block(uint32_t block);

// Of AMD's own library. Null if that is not installed, or lacks the function.
void* installed_function(const char* name);

HSARR_EXPORT hsa_status_t aqlprofile_register_agent(uint64_t* handle, const AgentInfo* description);
HSARR_EXPORT hsa_status_t aqlprofile_get_pmc_info(const Profile* profile, uint32_t attribute,
                                                  void* value);
HSARR_EXPORT hsa_status_t aqlprofile_validate_pmc_event(uint64_t agent, const Event* event,
                                                        bool* is_valid);
// Samples are numbered by die, then by instance, and then by the other dimensions.
HSARR_EXPORT hsa_status_t aqlprofile_iterate_event_coord(uint64_t agent, Event event,
                                                         uint64_t sample, CoordinateVisitor visit,
                                                         void* data);

}  // namespace hsarr::aqlprofile
