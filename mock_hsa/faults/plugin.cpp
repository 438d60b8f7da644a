// Fails the calls that HSARR_FAULTS names, beneath the tools of an unmodified program.
#include <hsarr/api/faults.h>
#include <hsarr/api/process.h>
#include <hsarr/mock/control.h>
#include <unistd.h>

#include <mutex>
#include <stdexcept>

namespace hsarr::mock {
namespace {

class FaultPlugin : public Plugin {
 public:
  std::string spec;

  api::Word intercept(api::Function function, api::Word* args) override {
    // Not sooner, since this library also lands in children that never use HSA.
    std::call_once(armed_, [this] { arm(); });
    if (const auto status = faults_.strike(function, args, name_of)) return *status;
    return pass_on(Stage::faults, function, args);
  }

  // A forked child has only a copy of its parent's counts, and leaves the report to it.
  void report_unfired() const {
    if (armed_in_ != getpid()) return;
    for (const std::string& sentence : faults_.unfired()) report(sentence);
  }

 private:
  void arm() {
    try {
      faults_.add(spec);
    } catch (const std::invalid_argument& error) {
      report_and_exit(kExitTrouble, std::string(api::kFaultsVariable) + ": " + error.what());
    }
    armed_in_ = getpid();
  }

  api::Faults faults_;
  std::once_flag armed_;
  std::atomic<pid_t> armed_in_{0};
};

[[gnu::constructor]] void attach_if_asked() {
  const char* spec = std::getenv(api::kFaultsVariable);
  if (!spec || !*spec) return;
  immortal<FaultPlugin>().spec = spec;
  attach(Stage::faults, &immortal<FaultPlugin>());
}

// After the program's exit handlers, which may still call HSA.
[[gnu::destructor]] void report_at_exit() { immortal<FaultPlugin>().report_unfired(); }

}  // namespace
}  // namespace hsarr::mock
