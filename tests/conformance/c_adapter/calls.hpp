#pragma once

#include <memory>

#include "adapter/fields.hpp"
#include "poppack/json.hpp"
#include "poppack/poppack.h"

// The same protocol through the C API. Of the C++ library it uses only attributes and JSON.
namespace poppack::conformance {

template <typename T>
using Handle = std::unique_ptr<T, void (*)(T*)>;

inline void check(poppack_error* returned) {
  const Handle<poppack_error> error(returned, poppack_error_free);
  if (!error) return;
  throw Error(static_cast<ErrorCode>(poppack_error_code(returned)),
              poppack_error_message(returned));
}

inline poppack_text toC(const std::string& text) { return {text.data(), text.size()}; }
inline std::string textOf(poppack_text text) { return {text.data, text.size}; }

/// It points into `target`, and so must not outlive it.
struct GivenTarget {
  explicit GivenTarget(const Attribute& target) {
    const auto& map = target.as<Attributes>();
    for (const auto& [key, value] : map.at("properties").as<Attributes>()) {
      properties.push_back({toC(key), toC(value.as<std::string>())});
    }
    for (const Attribute& one : map.at("features").as<Attribute::List>()) {
      features.push_back(toC(one.as<std::string>()));
    }
  }

  poppack_target get() const {
    return {properties.data(), properties.size(), features.data(), features.size()};
  }

  std::vector<poppack_property> properties;
  std::vector<poppack_text> features;
};

inline poppack_input inputAt(const std::string& path) {
  auto input = POPPACK_INIT(poppack_input);
  input.location = path.c_str();
  return input;
}

inline Handle<poppack_reader> openReader(const std::string& path,
                                         const poppack_read_options* options = nullptr) {
  const poppack_input input = inputAt(path);
  poppack_reader* reader = nullptr;
  check(poppack_reader_open(&input, options, nullptr, &reader));
  return {reader, poppack_reader_free};
}

}  // namespace poppack::conformance
