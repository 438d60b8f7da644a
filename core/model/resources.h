// Images and samplers. A kernel is given their handles, which differ from run to run, so they are
// compared by what they were made from.
#pragma once

#include <hsarr/api/catalog.h>

#include <map>
#include <string>

#include "core/model/object_names.h"

namespace hsarr::model {

struct Resource {
  std::string name;         // `image#2`
  std::string description;  // its descriptor, as text; its name if the catalog has no layout for it
  api::Word data = 0;       // the address of an image's pixels
};

class Resources {
 public:
  // The parameter through which a function makes or destroys one, if it does.
  static std::optional<size_t> param_of(const api::FunctionInfo& function);

  // After such a call has succeeded. `bytes_behind(param)` gives what a pointer pointed at.
  template <class BytesBehind>
  void follow(const api::FunctionInfo& function, const api::Word* args,
              const BytesBehind& bytes_behind) {
    const size_t param = *param_of(function);
    if (function.params()[param].role == api::Role::destroys) return void(all_.erase(args[param]));
    const size_t descriptor = descriptor_of(function);
    add(function, args, api::load<api::Word>(bytes_behind(param)), bytes_behind(descriptor));
  }

  // Those whose handles stand in a kernel's arguments, by offset.
  std::map<uint32_t, Resource> named_in(std::string_view arguments) const;
  const Resource* find(api::Word handle) const;  // or null
  void clear() { all_.clear(); }

 private:
  static size_t descriptor_of(const api::FunctionInfo& function);
  void add(const api::FunctionInfo& function, const api::Word* args, api::Word handle,
           std::string_view descriptor);

  std::map<api::Word, Resource> all_;
  NameCounter names_;
};

}  // namespace hsarr::model
