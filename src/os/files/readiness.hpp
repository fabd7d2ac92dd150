#pragma once

#include <chrono>
#include <iosfwd>
#include <optional>

#include "support/export.hpp"

// Descriptors that may belong to someone else: the standard streams, and a library's sockets.
namespace poppack::os {

enum class Direction { Read, Write };

inline constexpr int kStandardInput = 0;
inline constexpr int kStandardOutput = 1;
inline constexpr int kStandardError = 2;

/// Whether a transfer would not block. False after `timeout`, or earlier if a signal arrives.
POPPACK_SUPPORT bool waitUntilReady(int descriptor, Direction direction,
                                    std::optional<std::chrono::milliseconds> timeout = {}) noexcept;

/// Keeps little unsent data in the socket, so that what it takes is close to what has left.
POPPACK_SUPPORT void limitUnsentBytes(int socket) noexcept;

POPPACK_SUPPORT void closeOnExec(int descriptor) noexcept;
/// Keeps Windows from changing the line ends in `stream`, if it is std::cin or std::cout.
void makeBinary(const std::ios& stream) noexcept;
POPPACK_SUPPORT bool isTerminal(int descriptor) noexcept;
/// In columns, or 0 if that is not known.
POPPACK_SUPPORT unsigned terminalWidth(int descriptor) noexcept;

}  // namespace poppack::os
