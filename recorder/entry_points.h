// The recorder is the outermost layer, so that it sees the program's calls as the program made
// them. But it also has questions of its own, such as the length of a symbol's name, which no tool
// should see, and it records the tools' own calls. For both, a second library, the tap, loads
// before all tools and hands over the table while it is still unpatched. Without the tap the
// questions go through the tools beneath. A registered profiler would come before the tap: see
// bypasses.cpp.
//
// ROCr makes it the outermost by its priority, and listing it would move it beneath other tools
// with one. ROCm 5.2 has no priorities, and the launcher cannot know which ROCr the program will
// load. So a third library, the top, is listed last, and attaches the recorder only where that is
// needed.
#pragma once

#include <hsarr/api/hsa.h>

#define HSARR_EXPORT extern "C" __attribute__((visibility("default")))

HSARR_EXPORT void hsarr_recorder_tap(HsaApiTable* unpatched);
// Whether it attached the recorder.
HSARR_EXPORT bool hsarr_recorder_top(HsaApiTable* table);
HSARR_EXPORT void hsarr_recorder_detach();
