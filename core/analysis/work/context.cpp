#include "core/analysis/work/context.h"

#include <utility>

#include "core/analysis/work/work_text.h"

namespace hsarr::analysis {

const log::Record* Context::next() {
  const log::Record* record = input_.next();
  if (!record) return nullptr;
  names_.advance(*record);
  device_.add(*record);
  const log::Event event = record->entry->event;
  if (record->info().kind == api::Kind::action && record->succeeded()) {
    follow_code(*record);
  } else if (event == log::Event::region && record->args[2] == Word(model::RegionKind::code)) {
    loaded_[record->args[0]] = {std::exchange(loading_[record->thread], {})};
  } else if (event == log::Event::region_end) {
    loaded_.erase(record->args[0]);
  }
  return record;
}

void Context::follow_code(const log::Record& call) {
  if (call.info().does(api::Effect::loads_code)) {
    const std::optional<size_t> reader = call.info().find_param("code_object_reader");
    const auto found = pieces_.find(call.args[reader ? *reader : 2]);
    if (!call.by_tool()) loading_[call.thread] = found == pieces_.end() ? "" : found->second;
  } else if (const std::optional<size_t> made = call.info().find_param(api::Role::creates)) {
    if (const std::optional<log::Piece> piece = piece_with_code(call.info())) {
      pieces_[api::load<Word>(call.bytes(log::output_of(*made)))] = call.bytes(*piece);
    }
  }
}

std::shared_ptr<const model::LoadedKernel> Context::kernel_at(uint64_t address) {
  const RecordedRegion* region = device_.current().find(address);
  const auto loaded = region ? loaded_.find(region->base) : loaded_.end();
  if (loaded == loaded_.end()) return nullptr;
  Code& code = loaded->second;
  if (!code.unread_piece.empty()) {
    try {
      const std::string bytes = input_.code(std::exchange(code.unread_piece, {})).value_or("");
      for (code::Kernel& kernel : code::read(bytes).kernels) {
        const uint64_t offset = kernel.address;
        code.kernels[offset] = std::make_shared<const model::LoadedKernel>(
            model::LoadedKernel{std::move(kernel), region->shared_from_this()});
      }
    } catch (const code::Malformed&) {
      // Its kernels stay unknown.
    }
  }
  const auto found = code.kernels.find(address - region->base);
  return found == code.kernels.end() ? nullptr : found->second;
}

std::string Context::work_text() {
  const auto loaded = work().transfer ? nullptr : kernel_at(work().packet.kernel_object);
  return analysis::work_text(work(), loaded ? &loaded->kernel : nullptr);
}

}  // namespace hsarr::analysis
