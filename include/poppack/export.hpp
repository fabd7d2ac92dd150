#pragma once

/// Marks a declaration that the shared libraries export. All other symbols are hidden.
#define POPPACK_API __attribute__((visibility("default")))

/// Nothing in this namespace is part of the API.
namespace poppack::detail {
struct Access;
}  // namespace poppack::detail
