// The values that HSA functions pass, as data: sizes, enumerators and fields (types.def).
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>

namespace hsarr::api {

// An argument or result: a number, handle or pointer, widened to 64 bits.
using Word = uint64_t;

enum class Type : uint8_t {
#define HSARR_SCALAR(name, ...) name,
#define HSARR_HANDLE(name) name,
#define HSARR_ENUM(name, ...) name,
#define HSARR_STRUCT(name, ...) name,
#include <hsarr/api/types.def>
#undef HSARR_SCALAR
#undef HSARR_HANDLE
#undef HSARR_ENUM
#undef HSARR_STRUCT
};

enum class Category : uint8_t {
  unsigned_number,
  signed_number,
  boolean,
  flags,
  bytes,
  text,
  address,
  opaque,
  handle,
  enumeration,
  structure,
};

struct Enumerator {
  std::string_view name;  // without the type's prefix
  Word value;
};

struct Field {
  std::string_view name;
  uint32_t offset;
  Type type;
  uint32_t count = 1;
};

struct TypeInfo {
  std::string_view name;
  uint32_t size;
  Category category;
  std::string_view prefix;
  std::span<const Enumerator> enumerators;
  std::span<const Field> fields;
};

const TypeInfo& info(Type type);
std::optional<Type> find_type(std::string_view name);

// Whether handles of this type are there from the start, and are never destroyed.
constexpr bool belongs_to_machine(Type type) {
  return type == Type::agent || type == Type::cache || type == Type::isa ||
         type == Type::wavefront || type == Type::pool;
}

// The most specific layout for the 64 bytes of an AQL packet.
Type packet_layout(std::string_view packet);

// Raw values travel as string_views. This reads the first bytes of one, and zeros past its end.
template <class T>
T load(std::string_view bytes) {
  T value{};
  if (!bytes.empty()) {
    std::memcpy(&value, bytes.data(), bytes.size() < sizeof value ? bytes.size() : sizeof value);
  }
  return value;
}

template <class T>
std::string_view bytes_of(const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// A struct too large for a word is represented by its address, so `value` must outlive the word.
template <class T>
Word to_word(const T& value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<Word>(value);
  } else if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<Word>(value);
  } else if constexpr (sizeof(T) > sizeof(Word)) {
    return reinterpret_cast<Word>(&value);
  } else {
    return load<Word>(bytes_of(value));
  }
}

template <class T>
T from_word(Word word) {
  if constexpr (std::is_void_v<T> || std::is_integral_v<T>) {
    return static_cast<T>(word);
  } else if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<T>(word);
  } else if constexpr (sizeof(T) > sizeof(Word)) {
    return *reinterpret_cast<const T*>(word);
  } else {
    return load<T>(bytes_of(word));
  }
}

}  // namespace hsarr::api
