// For tests that only compile with newer HSA headers: their release, as 64 for ROCm 6.4.
#pragma once

#include <hsarr/api/hsa.h>

#if HSA_AMD_INTERFACE_VERSION_MINOR >= 12
#define HSARR_HEADERS 72
#elif HSA_AMD_INTERFACE_VERSION_MINOR >= 8
#define HSARR_HEADERS 70
#elif HSA_AMD_INTERFACE_VERSION_MINOR >= 7
#define HSARR_HEADERS 64
#elif HSA_API_TABLE_MAJOR_VERSION >= 3 && HSA_AMD_EXT_API_TABLE_STEP_VERSION >= 4
#define HSARR_HEADERS 63
#elif HSA_API_TABLE_MAJOR_VERSION >= 3
#define HSARR_HEADERS 61
#elif HSA_API_TABLE_MAJOR_VERSION >= 2
#define HSARR_HEADERS 60
#else
#define HSARR_HEADERS 52
#endif
