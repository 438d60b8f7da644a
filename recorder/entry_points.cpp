#include "recorder/entry_points.h"

#include <fmt/format.h>
#include <hsarr/api/process.h>

#include "core/base/variables.h"
#include "core/interpose/owners.h"
#include "recorder/calls/call_recorder.h"
#include "recorder/calls/late_calls.h"
#include "recorder/calls/tool_calls.h"
#include "recorder/device/sample_recorder.h"
#include "recorder/recording.h"

namespace hsarr::recorder {
namespace {

// ROCr loads and unloads tools under a lock of its own.
struct Attachment {
  bool is_tapped = false;
  bool is_attached = false;
  bool has_refused = false;
};

bool refuse(std::string_view reason) {
  if (!std::exchange(immortal<Attachment>().has_refused, true)) {
    report(fmt::format("not recording: {}.", reason));
    leave_verdict(kExitTrouble);
  }
  return false;
}

bool can_record(const HsaApiTable& table) {
  const char* output = std::getenv(kOutputVariable);
  if (!output || *output == '\0') {
    return refuse(fmt::format("{} is not set. Set it to the log's path, or use `hsarr record`",
                              kOutputVariable));
  }
  if (const std::optional<std::string> mismatch = api::layout_mismatch(table)) {
    return refuse(*mismatch + ". This ROCm needs a newer hsarr");
  }
  return true;
}

// Beneath whatever is not in the table yet.
bool tap(HsaApiTable& table) {
  auto& attachment = immortal<Attachment>();
  if (attachment.is_tapped) return true;
  if (!can_record(table)) return false;
  const interpose::Nested inside_init(interpose::Owner::tool);
  try {
    process().open_log(table, interpose::FunctionTable(table));
  } catch (const log::Error& error) {
    return refuse(error.what());
  }
  plan_calls();
  record_samples_through(table, process().facts.unpatched());
  record_calls_beneath_tools(table);
  return attachment.is_tapped = true;
}

bool attach(HsaApiTable& table) {
  auto& attachment = immortal<Attachment>();
  // ROCm 5.2 calls OnLoad once for each time that the library is listed.
  if (attachment.is_attached) return true;
  if (!tap(table)) return false;
  const interpose::Nested inside_init(interpose::Owner::tool);
  bypass_layer_beneath_tools(table);
  try {
    process().open_runtime(table);
  } catch (const log::Error& error) {
    return refuse(error.what());
  }
  log_samplers();
  record_calls_through(table);
  watch_for_late_calls(table);
  attachment.is_attached = true;
  return true;
}

void detach() {
  auto& attachment = immortal<Attachment>();
  attachment.is_tapped = false;
  forget_layer_beneath_tools();
  if (!std::exchange(attachment.is_attached, false)) return;
  process().close_runtime();
  expect_late_calls();
}

}  // namespace
}  // namespace hsarr::recorder

// NOLINTBEGIN(readability-identifier-naming): these are ROCr's and libc's names.

// Above every known tool's, with room for ROCr to add the length of HSA_TOOLS_LIB.
HSARR_EXPORT const uint32_t HSA_AMD_TOOL_PRIORITY = 1U << 30;

HSARR_EXPORT bool OnLoad(HsaApiTable* table, uint64_t /*runtime_version*/,
                         uint64_t /*failed_count*/, const char* const* /*failed_names*/) {
  return hsarr::recorder::attach(*table);
}

HSARR_EXPORT void OnUnload() { hsarr::recorder::detach(); }

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
HSARR_EXPORT int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                void* (*routine)(void*), void* argument) noexcept {
  return hsarr::interpose::create_thread(thread, attributes, routine, argument);
}

// NOLINTEND(readability-identifier-naming)

void hsarr_recorder_tap(HsaApiTable* unpatched) { hsarr::recorder::tap(*unpatched); }

bool hsarr_recorder_top(HsaApiTable* table) {
  return !hsarr::api::has(hsarr::api::release_of(*table),
                          hsarr::api::Quirk::finds_tools_by_priority) &&
         hsarr::recorder::attach(*table);
}

void hsarr_recorder_detach() { hsarr::recorder::detach(); }
