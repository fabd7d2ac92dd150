#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "poppack/code.hpp"

// What each byte of a file is for. Text comes from the file, and may not be safe to print.
namespace poppack::tools {

struct Sizes {
  /// In the file. Where things are compressed together, each gets a share by its size.
  std::uint64_t stored = 0;
  std::uint64_t decoded = 0;

  Sizes& operator+=(const Sizes& more) {
    stored += more.stored;
    decoded += more.decoded;
    return *this;
  }
};

enum class Role { DeviceCode, HostCode, Other };

/// For each device that was asked about, whether it loads something.
using Loaders = std::vector<bool>;

struct StoredKernel : code::Kernel {
  std::uint64_t stored = 0;

  Sizes sizes() const { return {stored, size}; }
};

/// An image of device code, a section of host code, or anything else.
struct Piece {
  Role role = Role::Other;
  /// The architecture of code. Of anything else, what it is.
  std::string label{};
  Sizes sizes{};
  Loaders loaders{};
  /// The ELF section that it is, or is in.
  std::string section{};
  std::string format{};
  std::vector<StoredKernel> kernels{};

  bool isUnused() const;
};

/// A file in a wheel, an object in an archive, a section of a Poppack file, or the file itself.
struct Member {
  std::string name{};
  std::string format{};
  std::vector<Piece> pieces{};
  /// Why its code could not be read, if so.
  std::string error{};

  Sizes sizes() const;
};

using Inventory = std::vector<Member>;

inline constexpr const char* kOverhead = "headers and padding";

/// The members of `code`, which takes `stored` bytes in the file. Only the `loaders` among
/// `devices` get as far as this code.
Inventory inventoryOf(const std::string& name, code::Description code, std::uint64_t stored,
                      const std::vector<Targets>& devices, const Loaders& loaders);

bool namesCpu(const Targets& device);

}  // namespace poppack::tools
