#include "popinspect/payload_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "os/files/paths.hpp"
#include "support/fail.hpp"

namespace poppack::tools {

std::string safeFileName(const Section& section) {
  constexpr std::size_t kLongest = 200;
  std::string safe;
  for (const char c : section.name()) {
    const bool plain = std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' ||
                       (!safe.empty() && (c == '.' || c == '-'));
    safe += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  // Windows would drop a last dot, and take "nul" or "aux.txt" for a device.
  if (safe.ends_with('.') && !os::isOrdinaryName(safe)) safe.replace(safe.size() - 1, 1, "%2E");
  if (!os::isOrdinaryName(safe)) safe.replace(0, 1, fmt::format("%{:02X}", int{safe.front()}));
  if (!safe.empty() && safe.size() <= kLongest) return safe;
  return safe.substr(0, kLongest) + '+' + section.digest().toHex();
}

void writePayload(detail::ReadAhead& payloads, std::size_t place, Sink& sink) {
  const Section& section = payloads.section(place);
  constexpr std::uint64_t kPieceSize = 16 << 20;
  Buffer buffer(std::min(kPieceSize, section.size()));
  for (std::uint64_t offset = 0; offset < section.size(); offset += kPieceSize) {
    const MutableBytes piece(buffer.data(), std::min(kPieceSize, section.size() - offset));
    payloads.read(place, offset, piece);
    detail::withContext(sink.name(), [&] { sink.write(piece); });
  }
  detail::withContext(sink.name(), [&] { sink.commit(); });
}

}  // namespace poppack::tools
