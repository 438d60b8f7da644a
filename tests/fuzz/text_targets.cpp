#include <hsarr/api/faults.h>
#include <hsarr/api/slots.h>

#include <stdexcept>

#include "core/log/header.h"
#include "core/machine/json.h"
#include "core/machine/load.h"
#include "core/machine/rocminfo.h"
#include "core/schedule/schedule.h"
#include "tests/fuzz/targets.h"

namespace hsarr::fuzz {
namespace {

void expect_plain_text(const std::exception& refusal) {
  expect(api::printable(refusal.what()) == refusal.what(), "a refusal is safe to print");
}

void read_and_use_machine(std::string_view text) {
  machine::Machine machine;
  try {
    machine = machine::parse_machine(text, "fuzzed");
  } catch (const std::runtime_error&) {
    return;
  }
  const std::string json = machine::to_json(machine);
  expect(machine::from_json(json, "another") == machine, "a machine file gives an equal machine");
  machine::visible_part(machine, "1,0");
  log::Header header;
  header.machine = std::make_shared<machine::Machine>(std::move(machine));
  expect(log::decode_header(log::encode_header(header)).has_value(), "a log can hold a machine");
}

void read_and_use_faults(std::string_view text) {
  api::Faults faults;
  try {
    faults.add(text);
  } catch (const std::invalid_argument& refusal) {
    expect(faults.unfired().empty(), "a bad fault adds nothing");
    return expect_plain_text(refusal);
  }
  const std::array<api::Word, api::kMaxParams> args{1, 2, 3};
  for (const api::Function function : api::served_functions()) {
    const auto status = faults.strike(function, args.data(), [](auto, auto) { return "gpu0"; });
    expect(!status || (api::is_fallible(function) && !api::info(function).succeeded(*status)),
           "a fault is a failure");
  }
  faults.unfired();
}

void read_and_write_schedule(std::string_view text) {
  schedule::Schedule read;
  try {
    read = schedule::parse(text);
  } catch (const std::invalid_argument& refusal) {
    return expect_plain_text(refusal);
  }
  expect(schedule::parse(schedule::to_text(read)) == read, "a schedule's text gives it back");
}

}  // namespace

void machine_file(std::string_view input) {
  if (!machine::is_rocminfo(input)) read_and_use_machine(input);
}

void rocminfo_text(std::string_view input) {
  if (machine::is_rocminfo(input)) read_and_use_machine(input);
}

void faults_and_schedule(std::string_view input) {
  read_and_use_faults(input);
  read_and_write_schedule(input);
}

}  // namespace hsarr::fuzz
