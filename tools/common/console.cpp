#include "common/console.hpp"

#include <string>

#include "os/files/file.hpp"
#include "os/files/readiness.hpp"
#include "os/process/signals.hpp"
#include "support/fail.hpp"

namespace poppack::tools {
namespace {

std::string unwritten;

void writeOutput() {
  try {
    os::writeTo(os::kStandardOutput, unwritten);
    unwritten.clear();
  } catch (const Error& error) {
    if (error.systemError() == std::errc::broken_pipe) os::raiseBrokenPipe();
    detail::failSystem("write to standard output", error.systemError().value());
  }
}

}  // namespace

void printText(std::string_view text) {
  constexpr std::size_t kBufferSize = 1 << 16;
  static const bool onTerminal = os::isTerminal(os::kStandardOutput);
  unwritten += text;
  if (onTerminal || unwritten.size() >= kBufferSize) writeOutput();
}

void flushOutput() { writeOutput(); }

void printError(std::string_view text) noexcept {
  try {
    writeOutput();
  } catch (const std::exception&) {
    // It stays unwritten, so the last flush reports it.
  }
  try {
    os::writeTo(os::kStandardError, text);
  } catch (const std::exception&) {
    // There is nowhere left to say so.
  }
}

}  // namespace poppack::tools
