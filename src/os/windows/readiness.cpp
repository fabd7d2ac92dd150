#include <fcntl.h>
#include <io.h>

#include <cstdio>
#include <iostream>

#include "os/files/readiness.hpp"
#include "os/windows/win32.hpp"

namespace poppack::os {

// Only a read of a pipe can be asked about, and it cannot be waited for.
bool waitUntilReady(int descriptor, Direction direction,
                    std::optional<std::chrono::milliseconds> timeout) noexcept {
  if (direction == Direction::Write) return true;
  for (const auto start = std::chrono::steady_clock::now();; ::Sleep(1)) {
    DWORD waiting = 0;
    if (::PeekNamedPipe(handleOf(descriptor), nullptr, 0, nullptr, &waiting, nullptr) == FALSE ||
        waiting != 0)
      return true;
    if (timeout && std::chrono::steady_clock::now() - start >= *timeout) return false;
  }
}

void makeBinary(const std::ios& stream) noexcept {
  if (stream.rdbuf() == std::cin.rdbuf()) ::_setmode(::_fileno(stdin), _O_BINARY);
  if (stream.rdbuf() == std::cout.rdbuf()) {
    std::fflush(stdout);
    ::_setmode(::_fileno(stdout), _O_BINARY);
  }
}

// A console obeys escape sequences, as a terminal does, only once it has been told to.
bool isTerminal(int descriptor) noexcept {
  DWORD mode = 0;
  if (::GetConsoleMode(handleOf(descriptor), &mode) == FALSE) return false;
  if (descriptor == kStandardError)
    ::SetConsoleMode(handleOf(descriptor), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
  return true;
}

unsigned terminalWidth(int descriptor) noexcept {
  CONSOLE_SCREEN_BUFFER_INFO screen{};
  if (::GetConsoleScreenBufferInfo(handleOf(descriptor), &screen) == FALSE) return 0;
  return static_cast<unsigned>(screen.srWindow.Right - screen.srWindow.Left + 1);
}

}  // namespace poppack::os
