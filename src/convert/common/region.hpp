#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "poppack/section.hpp"

namespace poppack::convert {

/// Bytes that are fetched when they are wanted. Cheap to copy; keeps alive what it reads from.
class Region {
 public:
  using Fetch = std::function<void(std::uint64_t offset, MutableBytes out)>;
  /// Whether small reads in any order are cheap.
  enum class Access { InOrder, Random };

  Region(std::uint64_t size, Fetch fetch, Access access = Access::InOrder, std::string name = {});
  static Region of(std::string bytes);
  static Region of(const Section& section);
  static Region zeros(std::uint64_t size);
  static Region joined(std::vector<Region> parts, std::string name = {});

  std::uint64_t size() const { return size_; }
  Access access() const { return origin_->access; }
  /// Safe to print. Empty if the errors of its reads say where they are from.
  const std::string& name() const { return origin_->name; }

  /// Throws Error(Truncated), which mentions `what`, unless the range is all there.
  void require(std::uint64_t offset, std::uint64_t size, std::string_view what) const;
  void read(std::uint64_t offset, MutableBytes out) const;
  std::string text(std::uint64_t offset, std::uint64_t size, std::string_view what) const;
  /// The first `size` bytes, or all if there are fewer.
  std::string start(std::uint64_t size) const;
  Region slice(std::uint64_t offset, std::uint64_t size) const;

 private:
  struct Origin {
    Fetch fetch;
    Access access;
    std::string name;
  };

  std::shared_ptr<const Origin> origin_;
  std::uint64_t offset_ = 0;
  std::uint64_t size_;
};

/// The bytes of a number, little-endian.
std::string bytesOf(auto number) { return {reinterpret_cast<const char*>(&number), sizeof number}; }

/// What must follow `size` bytes to reach a multiple of `alignment`.
inline std::uint64_t paddingAfter(std::uint64_t size, std::uint64_t alignment) {
  return (alignment - size % alignment) % alignment;
}

}  // namespace poppack::convert
