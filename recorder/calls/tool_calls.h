// Records the calls that tools make through the pointers that they have saved, by a layer that goes
// into the table before any tool loads. A call that tools pass on is so recorded twice, above them
// and beneath them. Where no tool has wrapped a function, the program's calls go past this layer.
#pragma once

#include <hsarr/api/catalog.h>
#include <hsarr/api/hsa.h>

#include <optional>

namespace hsarr::recorder {

void record_calls_beneath_tools(HsaApiTable& table);

// Once the tools have loaded: takes the layer out of the slots that they have left alone.
void bypass_layer_beneath_tools(HsaApiTable& table);

// ROCr's exported functions for PC sampling do not pass through the table. This records such a call
// of the program's as if they did, and shows it to no tool. Nothing if no runtime is being
// recorded.
std::optional<api::Word> record_exported_call(api::Function function, api::Word* args);
void forget_layer_beneath_tools();

}  // namespace hsarr::recorder
