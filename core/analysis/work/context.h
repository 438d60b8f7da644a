// What the records so far say about the present one: its objects' names, the regions that exist,
// and the kernels that are loaded. Its size follows what the program had alive, not the log's
// length.
#pragma once

#include "core/analysis/work/input.h"
#include "core/analysis/work/names.h"
#include "core/analysis/work/recorded_work.h"

namespace hsarr::analysis {

class Context {
 public:
  explicit Context(Input& input);

  // The log's next record, or null.
  const log::Record* next();

  const Names& names() const { return names_; }
  const DeviceLog& device() const { return device_; }
  // After a `work` event.
  const RecordedWork& work() const { return device_.works().back(); }

  // Null if no code object that can be read has a kernel there. A code object is read from the log
  // only when this first asks about it.
  std::shared_ptr<const model::LoadedKernel> kernel_at(uint64_t address);

  // One line about work().
  std::string work_text();

 private:
  Input& input_;
  Names names_;
  DeviceLog device_;
  // By the base of their code, and then by address.
  std::map<uint64_t, std::map<uint64_t, std::shared_ptr<const model::LoadedKernel>>> kernels_;
};

}  // namespace hsarr::analysis
