#include "popinspect/payload_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace poppack::tools {
namespace {

// A Sink's errors give the cause alone.
void naming(const Sink& sink, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    throw Error(error.code(), sink.name() + ": " + error.what(), error.systemError());
  }
}

}  // namespace

std::string safeFileName(const Section& section) {
  constexpr std::size_t kLongest = 200;
  std::string safe;
  for (const char c : section.name()) {
    const bool plain = std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' ||
                       (!safe.empty() && (c == '.' || c == '-'));
    safe += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  if (!safe.empty() && safe.size() <= kLongest) return safe;
  return safe.substr(0, kLongest) + '+' + section.digest().toHex();
}

void writePayload(const Section& section, Sink& sink, ProgressBar& progress) {
  constexpr std::uint64_t kPieceSize = 16 << 20;
  Buffer buffer(std::min(kPieceSize, section.size()));
  for (std::uint64_t offset = 0; offset < section.size(); offset += kPieceSize) {
    const MutableBytes piece(buffer.data(), std::min(kPieceSize, section.size() - offset));
    section.readInto(piece, offset);
    naming(sink, [&] { sink.write(piece); });
    progress.advance(piece.size());
  }
  naming(sink, [&] { sink.commit(); });
}

void writeText(std::string_view text, Sink& sink) {
  naming(sink, [&] {
    sink.write(text);
    sink.commit();
  });
}

}  // namespace poppack::tools
