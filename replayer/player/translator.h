// Turns the handles and addresses of a log into those of the runtime that it is played on.
#pragma once

#include <map>
#include <mutex>

#include "core/base/address_map.h"
#include "core/log/record.h"
#include "core/model/locks.h"

namespace hsarr::replayer {

using api::Word;

class Translator {
 public:
  Translator();
  ~Translator();

  void add_handle(api::Type type, Word recorded, Word live);
  void add_range(Word recorded, Word live, uint64_t size);
  // Its ranges are those at which devices see it, and last until its last lock is taken off.
  void add_lock(Word recorded_host, Word recorded_range);
  void remove_range(Word recorded);
  void remove_lock(Word recorded_host);
  void add_ipc_handle(std::string_view recorded, std::string_view live);

  // Nothing for an object that this run does not have.
  std::optional<Word> word(api::Type type, Word recorded) const;
  // Translates an array in place, and says whether it could.
  bool elements(api::Type type, std::span<char> bytes) const;
  // Translates those words that point into allocations.
  void pointers(std::span<char> bytes) const;

  // Whether so many bytes at a recorded address all lie in one allocation, and where.
  char* allocated(Word recorded, uint64_t size) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::pair<api::Type, Word>, Word> handles_;
  AddressMap<Word> ranges_;   // the live base of each recorded range
  model::Locks<Word> locks_;  // with their ranges
  std::map<std::string, std::string, std::less<>> ipc_handles_;
  // The program's own memory is not in a log. Its addresses are folded into a window of blank
  // memory, which is followed by as much again for ranges that start near its end.
  void* blank_;
  uint64_t window_;
};

}  // namespace hsarr::replayer
