#pragma once

#include <cstdint>
#include <string>

#include "convert/common/regions.hpp"
#include "convert/common/transfer.hpp"
#include "convert/common/window.hpp"

namespace poppack::convert {

/// Reads a GGUF header of any size, in the file's byte order.
class GgufCursor {
 public:
  /// Checks the magic number and the version, and stops after them.
  explicit GgufCursor(Region bytes);

  bool isBigEndian() const { return bigEndian_; }
  std::uint64_t position() const { return position_; }
  void seek(std::uint64_t position) { position_ = position; }

  /// Throws Error(Truncated) unless `count` things of at least `size` bytes can follow.
  void requireRoom(std::uint64_t count, std::uint64_t size, std::string_view things) const;
  /// Moves over `size` bytes, and shows them to `emit` if there is one.
  void pass(std::uint64_t size, const Emit& emit);
  /// A number of `size` bytes, zero-extended.
  std::uint64_t word(std::size_t size);
  std::uint32_t u32() { return static_cast<std::uint32_t>(word(4)); }
  std::uint64_t u64() { return word(8); }
  std::string text(std::uint64_t size);
  /// A key or a tensor's name, after its length.
  std::string name();

 private:
  Region bytes_;
  bool bigEndian_ = false;
  std::uint64_t position_ = 0;
  std::uint64_t nameBytes_ = 0;
  Window window_{1 << 20, 1 << 20};
};

}  // namespace poppack::convert
