// The API tables, in three layers.
//
//   live      what tools patch, and the exported functions jump through
//   bottom    its first contents: hands a call to the plug-ins if there are any, else straight on
//   guarded   the simulated function, with a Refusal turned into a status
//
// The entries of the lower two are constant-initialised, so a call is safe before any constructor
// has run. Where they stand in a table depends on the release, which is chosen at hsa_init.
#pragma once

#include <hsarr/mock/seam.h>
#include <link.h>

#include <atomic>
#include <vector>

#include "core/chooser/chooser.h"
#include "mock_hsa/runtime/signatures.h"

namespace hsarr::mock {

// In the catalog's order.
struct Entries {
#define HSARR_FUNCTION(name, ...) OwnSignature<api::Function::name>* name;
#include <hsarr/api/functions.def>
#undef HSARR_FUNCTION

  void* operator[](api::Function function) const {
    return api::load<void*>(api::bytes_of(*this).substr(api::index_of(function) * sizeof(void*)));
  }
};

// The exported ones are for the drop-in library.
HSARR_MOCK_API extern const Entries kBottomEntries;
// The slot that each exported function jumps through. Where it is null, that is the bottom entry.
HSARR_MOCK_API extern std::array<std::atomic<void**>, api::kFunctionCount> exported_slots;

// Lays the tables out as this release has them. The runtime is closed.
void present(api::Release release);

// What tools have done to the live AMD table, which has room for those that overrun it.
std::vector<void*> live_amd_slots();

// Undoes the tools' patches.
void reset_live_tables();

// Points at `_amdgpu_r_debug`, the debuggers' list of code objects. Null without the drop-in.
HSARR_MOCK_API extern r_debug* debugger_rendezvous;

// While there is a chooser, each call is a switch point beneath the tools, and another above them.
void use_switch_points(chooser::Chooser* chooser);
HSARR_MOCK_API extern std::atomic<bool> has_switch_points_above;
HSARR_MOCK_API void pass_above_tools(api::Function function);

// By Stage; null where none is attached.
std::array<Plugin*, 3> attached_plugins();

}  // namespace hsarr::mock
