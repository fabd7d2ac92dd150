#include "popinspect/payload_file.hpp"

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

std::string safeFileName(std::string_view name) {
  constexpr std::size_t kLongest = 128;
  std::string safe(name.substr(0, kLongest));
  std::ranges::replace_if(
      safe, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; }, '_');
  return safe.empty() || safe.front() == '.' || safe.front() == '-' ? '_' + safe : safe;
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
