#include "mock_hsa/runtime/misuse.h"

#include <fmt/format.h>
#include <hsarr/api/process.h>
#include <hsarr/api/value.h>

#include "mock_hsa/runtime/runtime.h"

namespace hsarr::mock {

constinit thread_local api::Function current_call [[gnu::tls_model("initial-exec")]] =
    api::Function::count;

void refuse(hsa_status_t status, std::string reason) { throw Refusal{status, std::move(reason)}; }

void note_refusal(api::Function function, const Refusal& refusal) {
  const api::FunctionInfo& called = api::info(function);
  const bool survives = refusal.rocr_survives && called.result == api::Type::status;
  std::string message = fmt::format("{}: {}", called.name, refusal.reason);
  if (survives) message += fmt::format(" ({})", api::enum_name(api::Type::status, refusal.status));
  const Locked runtime(kOpenOrNot);
  note_misuse(*runtime, {refusal.kind, std::move(message)}, survives);
}

void note_misuse(Runtime& runtime, Misuse misuse, bool rocr_survives) {
  const bool fails_search =
      misuse.kind != Misuse::Kind::refused && runtime.chooser && runtime.chooser->follows_a_plan();
  if (runtime.settings().collect_misuse) {
    runtime.misuse.push_back(std::move(misuse));
  } else if (!rocr_survives || fails_search) {
    report_and_exit(kExitDiverged, misuse.message);
  } else if (misuse.kind != Misuse::Kind::refused) {
    report(misuse.message);
  }
}

}  // namespace hsarr::mock
