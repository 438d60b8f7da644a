// The recorder is the outermost layer, so that it sees the program's calls as the program made
// them. But it also has questions of its own, such as the length of a symbol's name, which no tool
// should see. For those, a second library, the tap, loads before all tools and hands over the table
// while it is still unpatched. Without the tap the questions go through the tools beneath.
#pragma once

#include <hsarr/api/hsa.h>

#define HSARR_EXPORT extern "C" __attribute__((visibility("default")))

HSARR_EXPORT void hsarr_recorder_tap(const HsaApiTable* unpatched);
