// What the files of a program or a tool show of the ROCm that they were built for.
#pragma once

#include <hsarr/api/release.h>

namespace hsarr::mock {

// From the names of AmdExtTable's members in its debugging information, or else from the ROCr that
// its RUNPATH leads to.
std::optional<api::Release> release_of_tool(const std::string& path);

// Of the ROCr that the libraries in this process would have loaded without hsarr. If there is none,
// the version in the name of HIP's file tells, or the newest function that they import.
std::optional<api::Release> release_of_program();

// Of the ROCr in the loader's usual folders, or in ROCm's.
std::optional<api::Release> release_of_this_system();

}  // namespace hsarr::mock
