#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <memory>

#include "poppack/buffer.hpp"

namespace poppack::convert {

/// Owns a file descriptor.
class OpenFile {
 public:
  /// Without `waitForWriter`, opening a FIFO returns at once.
  static std::shared_ptr<OpenFile> forReading(const std::filesystem::path& path,
                                              bool waitForWriter);
  /// In $TMPDIR. It vanishes when it is closed.
  static std::shared_ptr<OpenFile> nameless();

  explicit OpenFile(int descriptor) : descriptor_(descriptor) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile();

  struct stat status() const;
  /// Fills `out`, unless the input ends first.
  std::size_t readNext(MutableBytes out) const;
  void readAt(std::uint64_t offset, MutableBytes out) const;
  void writeAt(std::uint64_t offset, Bytes bytes) const;

 private:
  int descriptor_;
};

}  // namespace poppack::convert
