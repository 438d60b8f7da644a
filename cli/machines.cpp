#include "cli/machines.h"

#include "cli/commands.h"
#include "cli/output.h"
#include "core/log/reader.h"
#include "core/machine/load.h"

namespace hsarr::cli {

machine::Machine load_machine_or_log(const std::string& name_or_path) {
  if (!log::is_log(name_or_path)) return machine::load_machine(name_or_path);
  return log::machine_of(log::Reader(name_or_path).header(), name_or_path);
}

int print_machine(const std::string& machine) {
  print(machine::to_json(load_machine_or_log(machine)));
  finish_output();
  return 0;
}

}  // namespace hsarr::cli
