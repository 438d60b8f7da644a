// The API tables, in three layers.
//
//   live      what tools patch, and the exported functions jump through
//   bottom    its first contents: hands a call to the plug-ins if there are any, else straight on
//   guarded   the simulated function, with a Refusal turned into a status
//
// All are constant-initialised, so a call is safe before any constructor has run.
#pragma once

#include <hsarr/mock/seam.h>
#include <link.h>

namespace hsarr::mock {

struct Tables {
  HsaApiTable root;
  // Where the headers' root ends early, these continue it as far as PC sampling.
#ifndef HSA_TOOLS_API_TABLE_MAJOR_VERSION
  void* no_tools;
#endif
#ifndef HSA_VEN_AMD_PC_SAMPLING_H
  PcSamplingExtTable* pc_sampling_pointer;
#endif

  // Named after the enumerators of api::Table.
  CoreApiTable core;
  AmdExtTable amd;
  FinalizerExtTable finalizer;
  ImageExtTable image;
#ifdef HSA_TOOLS_API_TABLE_MAJOR_VERSION
  ToolsApiTable tools;
#endif
  PcSamplingExtTable pc_sampling;
  api::LoaderTable loader;
};

// The exported ones are for the drop-in library.
HSARR_MOCK_API extern Tables live_tables;
HSARR_MOCK_API extern const Tables kBottomTables;

// Undoes the tools' patches.
void reset_live_tables();

// Points at `_amdgpu_r_debug`, the debuggers' list of code objects. Null without the drop-in.
HSARR_MOCK_API extern r_debug* debugger_rendezvous;

// By Stage; null where none is attached.
std::array<Plugin*, 3> attached_plugins();

}  // namespace hsarr::mock
