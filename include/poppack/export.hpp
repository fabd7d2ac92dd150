#pragma once

/// Marks what a shared build exports. Everything else is hidden.
#define POPPACK_API __attribute__((visibility("default")))

/// Nothing in this namespace is part of the API.
namespace poppack::detail {
struct Access;
}  // namespace poppack::detail
