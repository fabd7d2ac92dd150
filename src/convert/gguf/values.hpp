#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "convert/gguf/cursor.hpp"
#include "poppack/attribute.hpp"

// A value here starts with its type, as it does after a key.
namespace poppack::convert {

/// Checks a value and moves over it. If there is an `emit`, it gets the value, little-endian.
void passGgufValue(GgufCursor& cursor, const Emit& emit);

/// Of a value that has been checked, and is small.
Attribute decodeGgufValue(GgufCursor& cursor);

/// Nothing if GGUF has no type for `value`. Readers insist on a key's usual type, so it takes that
/// of the value at `model`, if there is one and it fits.
std::optional<std::string> encodeGgufValue(const Attribute& value, GgufCursor* model);

std::string ggufString(std::string_view text);

}  // namespace poppack::convert
