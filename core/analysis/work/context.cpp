#include "core/analysis/work/context.h"

#include "core/analysis/work/work_text.h"
#include "core/code/module.h"

namespace hsarr::analysis {

Context::Context(Input& input)
    : input_(input), device_(DeviceLog::History::dropped, [&input](std::string_view piece) {
        return input.blobs().joined(piece);
      }) {}

const log::Record* Context::next() {
  const log::Record* record = input_.next();
  if (!record || record->is_beneath_tools()) return record;
  names_.advance(*record);
  device_.add(*record);
  if (const auto region = record->as<log::event::RegionStart>()) kernels_.erase(region->base);
  if (const auto region = record->as<log::event::RegionEnd>()) kernels_.erase(region->base);
  return record;
}

std::shared_ptr<const model::LoadedKernel> Context::kernel_at(uint64_t address) {
  const RecordedRegion* region = device_.current().find(address);
  const code::Module* module = region ? region->module() : nullptr;
  if (!module) return nullptr;
  const auto [kernels, is_new] = kernels_.try_emplace(region->base);
  for (size_t i = 0; is_new && i < module->kernels().size(); ++i) {
    const code::Kernel& kernel = module->kernels()[i];
    kernels->second[region->base + kernel.address] = std::make_shared<const model::LoadedKernel>(
        model::LoadedKernel{kernel, region->shared_from_this()});
  }
  const auto found = kernels->second.find(address);
  return found == kernels->second.end() ? nullptr : found->second;
}

std::string Context::work_text() {
  const auto loaded = work().transfer ? nullptr : kernel_at(work().packet.kernel_object);
  return analysis::work_text(work(), loaded ? &loaded->kernel : nullptr);
}

}  // namespace hsarr::analysis
