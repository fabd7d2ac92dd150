#pragma once

// A missing header ends the compile at once, where an #error would be followed by a hundred more.
#if __cplusplus <= 201703L
#include <Poppack needs -std=c++20 for this header; from older C++, include poppack/poppack.h>
#endif

/// Marks a declaration that the shared libraries export. All other symbols are hidden.
#ifdef _WIN32
#define POPPACK_API  // There the C++ libraries are static.
#else
#define POPPACK_API __attribute__((visibility("default")))
#endif

/// Marks what a result borrows from, so that Clang warns if the result outlives a temporary.
#if __has_cpp_attribute(clang::lifetimebound)
#define POPPACK_BORROWED [[clang::lifetimebound]]
#else
#define POPPACK_BORROWED
#endif

/// Nothing in this namespace is part of the API.
namespace poppack::detail {
struct Access;
}  // namespace poppack::detail
