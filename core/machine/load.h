// Where machines come from: built-in names, machine files and saved rocminfo output.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/machine/machine.h"

namespace hsarr::machine {

constexpr const char* kDefaultMachine = "mi210";

// A built-in name in any letter case, or else the path of a machine file or of rocminfo's output.
// Every attribute that ROCr would answer is filled in, unless a machine file says that it is exact.
// Throws std::runtime_error with a message for the user.
Machine load_machine(const std::string& name_or_path);

// The same for a file's contents. `name` is for a machine that does not name itself.
Machine parse_machine(std::string_view text, std::string_view name);

std::vector<std::string_view> built_in_names();

// What a program sees when ROCR_VISIBLE_DEVICES is set; an empty value hides every GPU. GPUs come
// in the order of the list, which ends at its first bad or repeated entry, and keep their node ids.
Machine visible_part(const Machine& machine, std::string_view rocr_visible_devices);

// A machine file, from which load_machine() gives an equal machine.
std::string to_json(const Machine& machine);

}  // namespace hsarr::machine
