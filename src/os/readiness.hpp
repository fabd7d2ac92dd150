#pragma once

#include <chrono>
#include <optional>

#include "poppack/buffer.hpp"

// Descriptors that may belong to someone else: the standard streams, and a library's sockets.
namespace poppack::os {

enum class Direction { Read, Write };

inline constexpr int kStandardInput = 0;
inline constexpr int kStandardOutput = 1;
inline constexpr int kStandardError = 2;

/// Whether a transfer would not block. False after `timeout`, or earlier if a signal arrives.
POPPACK_API bool waitUntilReady(int descriptor, Direction direction,
                                std::optional<std::chrono::milliseconds> timeout = {}) noexcept;

/// Sends what the socket has room for now, perhaps nothing, and says how much. Raises no SIGPIPE.
POPPACK_API std::size_t sendSome(int socket, Bytes bytes);

POPPACK_API void closeOnExec(int descriptor) noexcept;
POPPACK_API bool isTerminal(int descriptor) noexcept;

}  // namespace poppack::os
