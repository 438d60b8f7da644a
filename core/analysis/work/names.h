// Gives a log's objects names that hold from run to run: `gpu0`, `signal#7`, `alloc#3+0x40`.
//
// The recorder stores raw handles, which keeps its hot path short, and names are worked out as the
// log is read. A handle value that is reused names a new object. A creation takes effect when its
// call ends and a destruction when its call starts, so that one thread's destroy comes before
// another's create of the same value, however the two calls overlap.
#pragma once

#include <hsarr/api/value.h>

#include <map>

#include "core/log/record.h"

namespace hsarr::analysis {

// `alloc` or `locked` for a call that made memory, and otherwise empty.
std::string_view noun_of_new_memory(const log::Record& record);

// `alloc#3+0x40`
std::string name_within(const std::string& name, uint64_t offset);

class Names {
 public:
  // Every record must pass through here, in the reader's order, before its values are named.
  void advance(const log::Record& record);

  // For the record last passed to advance(). Empty if the value is no known object.
  std::string input_name(api::Type type, api::Word value) const;
  std::string output_name(api::Type type, api::Word value) const;

 private:
  struct Object {
    api::Type type;
    api::Word value;
    uint64_t size;  // of memory
    std::string name;
    api::Word twin = 0;    // locked memory has a host and a device address
    api::Word parent = 0;  // a symbol's executable or code object
  };

  void create(const log::Record& record, size_t param);
  void discover(const log::Record& record);
  void add(const Object& object);
  void remove(api::Type type, api::Word value);
  std::string next_name(std::string_view kind);

  std::map<api::Word, std::string> machine_objects_;
  // A destroyed object keeps its name until its handle is reused.
  std::map<std::pair<api::Type, api::Word>, Object> handles_;
  std::multimap<api::Word, Object> memory_;
  std::multimap<uint64_t, Object> unborn_;  // by the end of the call that creates them
  std::vector<Object> just_created_;
  std::optional<std::pair<api::Type, api::Word>> just_destroyed_;
  std::map<std::string_view, uint64_t> counts_;
};

}  // namespace hsarr::analysis
