// Gives a log's objects their names (core/model/object_names.h).
//
// The recorder stores raw handles, which keeps its hot path short, and names are worked out as the
// log is read. A handle value that is reused names a new object. A creation takes effect when its
// call ends and a destruction when its call starts, so that one thread's destroy comes before
// another's create of the same value, however the two calls overlap.
#pragma once

#include <hsarr/api/value.h>

#include <map>

#include "core/log/record.h"
#include "core/model/object_names.h"

namespace hsarr::analysis {

// The noun for the memory that a call made, and otherwise empty.
std::string_view noun_of_new_memory(const log::Record& record);

using model::name_within;

class Names {
 public:
  // Every record must pass through here, in the reader's order, before its values are named.
  void advance(const log::Record& record);

  // For the record last passed to advance(). Empty if the value is no known object.
  std::string input_name(api::Type type, api::Word value) const;
  std::string output_name(api::Type type, api::Word value) const;

 private:
  void discover(const log::Record& record);

  model::ObjectNames names_;
  std::map<api::Word, std::string> machine_objects_;    // a log does not give their types
  std::multimap<uint64_t, model::NamedObject> unborn_;  // by the end of the call that creates them
  std::vector<model::NamedObject> just_created_;
  std::optional<std::pair<api::Type, api::Word>> just_destroyed_;
};

}  // namespace hsarr::analysis
