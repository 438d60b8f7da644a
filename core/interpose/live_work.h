// Describes the work that a live packet or call asks for.
#pragma once

#include <functional>

#include "core/code/stream_words.h"
#include "core/interpose/device_map.h"
#include "core/log/record.h"
#include "core/model/work.h"

namespace hsarr::interpose {

using model::Work;

Work describe_dispatch(const model::RungPacket& packet, const DeviceMap& map);

// The writes of a dispatch, if it is of one of HIP's stream kernels.
std::vector<code::StreamOperation> words_written_by(const Work& work, const DeviceMap& map);

// For a function that copies. Those that can move no bytes are left out.
std::vector<Work> describe_transfers(Function function, const Word* args);

// For a memcpy. Nothing unless it is to or from device memory.
std::optional<Work> describe_cpu_copy(void* to, const void* from, size_t size,
                                      const DeviceMap& map);

// A hash of what some rows hold, or nothing if they cannot be read. `visit` sees each stretch.
std::optional<uint64_t> digest_of(const code::Rows& rows, const code::Box& extent,
                                  const DeviceMap& map,
                                  const std::function<void(std::string_view)>& visit = {});

// The same for the variables that a kernel uses. Nothing if it uses none.
std::optional<uint64_t> digest_of_variables(const LoadedKernel& loaded, const DeviceMap& map);

// One step of digest_of(), which starts from 0, for what its `visit` is shown.
uint64_t digest_with(uint64_t digest, std::string_view stretch);

}  // namespace hsarr::interpose
