#pragma once

#include <cerrno>
#include <cstdint>
#include <new>
#include <string_view>
#include <type_traits>

#include "base/text.hpp"
#include "poppack/error.hpp"

// Code throws the cause alone. The layer that knows the file and the section adds them with
// withContext().
namespace poppack::detail {

[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorCode code, const auto&... parts) {
  throw Error(code, concat(parts...));
}

/// Throws Error(Io): "cannot <action>: <what errno means>".
[[noreturn]] POPPACK_API void failSystem(std::string_view action, int errorNumber = errno);

[[noreturn]] inline void failAllocation(std::uint64_t size) {
  fail(ErrorCode::OutOfMemory, "cannot allocate ", size, " bytes");
}

/// Throws Error(Corrupt) unless `holds`.
void require(bool holds, const auto&... parts) {
  if (!holds) fail(ErrorCode::Corrupt, parts...);
}

/// Throws Error(LimitExceeded) if `value` is over `limit`, which is Limits::<limitName>.
inline void checkLimit(std::uint64_t value, std::uint64_t limit, std::string_view what,
                       std::string_view limitName) {
  if (value <= limit) return;
  fail(ErrorCode::LimitExceeded, what, " is ", value, ", over the limit of ", limit,
       " (Limits::", limitName, ")");
}

/// `error` with "<context>: " before its message.
POPPACK_API Error prefixed(std::string_view context, const Error& error);

/// Runs `work`, and puts `context` before the message of any Error. To cost nothing until then,
/// `context` may be a function.
decltype(auto) withContext(const auto& context, const auto& work) {
  const auto text = [&] {
    if constexpr (std::is_invocable_v<decltype(context)>) {
      return context();
    } else {
      return std::string_view(context);
    }
  };
  try {
    return work();
  } catch (const Error& error) {
    throw prefixed(text(), error);
  } catch (const std::bad_alloc&) {
    throw prefixed(text(), Error(ErrorCode::OutOfMemory, "out of memory"));
  }
}

/// Runs `work`, and gives any Error that has the code `from` the code `to`. The same rule can be
/// broken by a file or by a caller.
decltype(auto) recoding(ErrorCode from, ErrorCode to, const auto& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.code() != from) throw;
    throw Error(to, error.what());
  }
}

}  // namespace poppack::detail
