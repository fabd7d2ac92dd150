#pragma once

#include <sstream>
#include <string>

#include "poppack/poppack.hpp"

// Small files that differ little, for deltas.
namespace poppack::test {

/// Bytes that do not compress, the same on every platform.
inline std::string scrambled(std::size_t size, std::uint64_t state) {
  std::string bytes(size, '\0');
  for (char& byte : bytes) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    byte = static_cast<char>(state >> 56);
  }
  return bytes;
}

/// Each version changes a few weights, moves the code, and keeps one tensor as it was.
inline std::string versionFile(std::size_t version) {
  std::string weights = scrambled(1200, 1);
  for (std::size_t step = 1; step <= version; ++step) {
    for (const std::size_t at : {step, 7 * step + 2, 1100 + step}) weights[at] ^= 0x11;
  }
  std::ostringstream file;
  Writer out(file, {.attributes = {{"version", version}}});
  out.addExecutable({.name = "net"}, std::string(3 * version, 'n') + scrambled(700, 2));
  out.addAlias({.name = "tied"}, out.addTensor("w", {ElementType::BF16, {600}}, weights));
  out.addTensor("frozen", {ElementType::F32, {100}}, scrambled(400, 3));
  out.addOpaque({.name = "note"}, std::to_string(version));
  out.close();
  return file.str();
}

inline std::string deltaOf(const Input& file, const std::vector<Input>& bases) {
  std::ostringstream delta;
  repack(Reader(file, {.threads = 1}), delta, {.writer = {.bases = bases}});
  return delta.str();
}

}  // namespace poppack::test
