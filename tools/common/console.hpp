#pragma once

#include <fmt/format.h>

#include <string_view>

// Standard output and error. Unlike C's streams, these wait on a non-blocking descriptor.
namespace poppack::tools {

/// Adds to a buffer, unless standard output is a terminal. Throws Error(Io).
void printText(std::string_view text);

template <typename... Parts>
void print(fmt::format_string<Parts...> pattern, Parts&&... parts) {
  printText(fmt::format(pattern, std::forward<Parts>(parts)...));
}

void flushOutput();

/// Writes to standard error, after all that was printed before. A failure is ignored.
void printError(std::string_view text) noexcept;

}  // namespace poppack::tools
