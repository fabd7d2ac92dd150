#pragma once

#include <string>
#include <string_view>

#include "poppack/attribute.hpp"

// Attributes as JSON and back, with nothing lost. Link poppack::json.
//
// Null, bools, strings, lists, maps, signed integers and finite doubles are plain JSON. The rest
// are objects of one key:
//
//     {"$unsigned": 7}    {"$float": 0.5}    {"$double": "nan"}    {"$bytes": "00ff"}
//     {"$map": {...}}     for a map that could be taken for one of these
namespace poppack {

/// ASCII only, so safe to print. `indent` is in spaces; 0 gives one line. Throws
/// Error(InvalidArgument) for text that is not UTF-8.
POPPACK_API std::string toJson(const Attribute& value, unsigned indent = 0);

/// Throws Error(InvalidArgument), which names the line or the field. A repeated key is an error.
POPPACK_API Attribute fromJson(std::string_view text);

}  // namespace poppack
