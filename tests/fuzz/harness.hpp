#pragma once

#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "poppack/poppack.hpp"

namespace poppack::fuzz {

// Every format and algorithm. The private keys are gone, so only these contents are ever signed.
inline constexpr std::array kSignedFiles{
    POPPACK_FROZEN "/signatures-1/compressed.pop", POPPACK_FROZEN "/signatures-2/ed25519.pop",
    POPPACK_FROZEN "/signatures-2/p256.pop", POPPACK_FROZEN "/signatures-2/both.pop",
    POPPACK_FROZEN "/signatures-2/compressed.pop"};
inline constexpr std::array kSignersKeys{POPPACK_FROZEN "/signatures-1/key.pub",
                                         POPPACK_FROZEN "/signatures-2/ed25519.pub",
                                         POPPACK_FROZEN "/signatures-2/p256.pub"};

inline void require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", promise);
  std::abort();
}

/// False if `work` throws an Error. Any other exception is a finding.
inline bool accepts(const auto& work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    for (const char each : std::string_view(error.what())) {
      require(static_cast<unsigned char>(each) >= ' ', "a message is safe to print");
    }
    return false;
  }
}

inline std::string text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline void writeFile(const std::filesystem::path& path, std::string_view bytes) {
  require(static_cast<bool>(std::ofstream(path, std::ios::binary) << bytes << std::flush),
          "the scratch folder can be written");
}

/// An empty folder that lasts as long as the process.
inline const std::filesystem::path& scratch() {
  static const struct Folder {
    Folder() { std::filesystem::create_directory(path); }
    ~Folder() { std::filesystem::remove_all(path); }
    std::filesystem::path path =
        std::filesystem::temp_directory_path() / ("poppack-fuzz-" + std::to_string(::getpid()));
  } folder;
  return folder.path;
}

class StringSink final : public Sink {
 public:
  std::string name() const override { return "the output"; }
  void write(Bytes more) override { bytes += text(more); }
  void commit() override {}

  std::string bytes;
};

}  // namespace poppack::fuzz
