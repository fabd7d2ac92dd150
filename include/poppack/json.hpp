#pragma once

#include <string>
#include <string_view>

#include "poppack/attribute.hpp"
#include "poppack/metadata.hpp"

// Converts attributes to JSON and back, with nothing lost. Link poppack::json.
//
// Null, bools, strings, lists, maps, signed integers and finite doubles are plain JSON. Any other
// value is an object with one key:
//
//     {"$unsigned": 7}    {"$float": 0.5}    {"$double": "nan"}    {"$bytes": "00ff"}
//     {"$map": {...}}     for a map that could be mistaken for such an object
namespace poppack {

/// Returns `value` as JSON in ASCII, which is safe to print. `indent` is in spaces; 0 gives one
/// line. Throws Error(InvalidArgument) if `value` holds text that is not UTF-8.
POPPACK_API std::string toJson(const Attribute& value, unsigned indent = 0);

/// Parses JSON. For invalid input, including an object that repeats a key, throws an
/// Error(InvalidArgument) that names the line or the field.
POPPACK_API Attribute fromJson(std::string_view text);

/// `metadata` with the fields that it has in a manifest (see docs/tools.md), to give to toJson().
POPPACK_API Attributes fieldsOf(const Metadata& metadata);

/// The reverse, for what fromJson() gives. It also takes the fields of the canonical descriptor
/// (see spec/format.md), as the C API shows them. A field that is left out has its default. For a
/// wrong or unknown field, throws an Error(InvalidArgument) that names it, as a member of `place`.
POPPACK_API Metadata metadataFrom(const Attributes& fields, std::string_view place = {});

}  // namespace poppack
