#pragma once

#include <cerrno>
#include <cstdint>
#include <new>
#include <string_view>
#include <type_traits>

#include "poppack/error.hpp"
#include "support/export.hpp"
#include "support/text.hpp"

// Code throws the cause alone. The layer that knows the file and the section adds them with
// withContext().
namespace poppack::detail {

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorCode code,
                                                 fmt::format_string<const Parts&...> pattern,
                                                 const Parts&... parts) {
  throw Error(code, fmt::format(pattern, parts...));
}

/// Throws Error(Io): "cannot <action>: <what errno means>".
[[noreturn]] POPPACK_SUPPORT void failSystem(std::string_view action, int errorNumber = errno);

[[noreturn]] inline void failAllocation(std::uint64_t size) {
  fail(ErrorCode::OutOfMemory, "cannot allocate {} bytes", size);
}

/// Throws Error(Corrupt) unless `holds`.
template <typename... Parts>
void require(bool holds, fmt::format_string<const Parts&...> pattern, const Parts&... parts) {
  if (!holds) fail<Parts...>(ErrorCode::Corrupt, pattern, parts...);
}

/// Throws Error(LimitExceeded) if `value` is over `limit`, which is Limits::<limitName>.
inline void checkLimit(std::uint64_t value, std::uint64_t limit, std::string_view what,
                       std::string_view limitName) {
  if (value <= limit) return;
  fail(ErrorCode::LimitExceeded, "{} is {}, over the limit of {} (Limits::{})", what, value, limit,
       limitName);
}

/// `error` with "<context>: " before its message, unless `context` is empty.
POPPACK_SUPPORT Error prefixed(std::string_view context, const Error& error);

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
