// One replay. The program's calls are matched above the tools and answered below them.
//
// Above, as the outermost layer, it notes which call is the program's. Below, as the simulator's
// plug-in, it gives that call the recorded answer when the same function arrives. Everything else,
// such as a tool's own queues and signals, goes to the simulator; so a log recorded under one tool,
// or none, tests another.
#pragma once

#include <hsarr/mock/seam.h>

#include "core/interpose/layer.h"
#include "replayer/answers/steady_answers.h"
#include "replayer/device/device_replay.h"
#include "replayer/indexed_log.h"
#include "replayer/verdicts.h"

namespace hsarr::replayer {

class Session final : public mock::Plugin {
 public:
  // Gives the simulator the log's machine. Throws log::Error.
  Session(const std::string& log_path, VerdictRules rules);
  ~Session() override;

  Verdicts& verdicts() { return verdicts_; }
  const std::string& log_path() const { return indexed_.path; }
  void expect_play();
  DeviceReplay& devices() { return devices_; }
  void expect_end();
  void report_progress_to(log::ReplayProgress& progress, bool is_borrowed);
  // The number of its last call, if the log ends early; otherwise 0.
  uint64_t early_end() const {
    return indexed_.ends_early ? std::max<uint64_t>(indexed_.calls, 1) : 0;
  }
  void note_early_end();

  // Runs in each hsa_init that opens the runtime, and may attach another plug-in in its place.
  std::function<void()> on_opening = [] {};

  void opening() override { on_opening(); }
  void opened() override;
  void closing() override;
  void tools_loaded(HsaApiTable& table) override;
  Word intercept(Function function, Word* args) override;
  std::optional<uint64_t> work_started(const mock::DeviceWork& work) override {
    return devices_.work_started(work);
  }
  void work_completing(const mock::DeviceWork& work) override { devices_.work_completing(work); }

 private:
  struct ProgramCall;

  static Word call_back(const interpose::Callback& callback);
  static Word enter(Function function, Word* args);
  static Word match(Function function, Word* args);
  Word answer_query(Function function, Word* args, bool is_programs);
  Word simulate_in_place(Function function, Word* args);
  Word carry_out(Function function, Word* args, const ProgramCall& call);
  Word diverge(Function function, const Word* args, std::string_view reason);
  Word attach_without_exporter(Function function, const api::Args& args);
  void recognise_this_thread() const;
  static bool copy_by_cpu(void* to, const void* from, size_t size);
  static void become_inherited();

  [[gnu::tls_model(
      "initial-exec")]] static inline constinit thread_local ProgramCall* program_call = nullptr;

  IndexedLog indexed_;
  SteadyAnswers steady_answers_;
  interpose::FunctionTable live_queries_;  // the simulator's, of those that no tool wraps
  Verdicts verdicts_;
  interpose::RuntimeFacts facts_;
  CallKeys keys_{
      [this](Word address) { return is_inherited_ ? std::nullopt : devices_.region_at(address); }};
  DeviceReplay devices_{indexed_, verdicts_};
  std::bitset<api::kFunctionCount> device_functions_;
  bool is_inherited_ = false;  // by a forked child
};

}  // namespace hsarr::replayer
