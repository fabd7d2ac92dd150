#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "convert/common/regions.hpp"

namespace poppack::convert {

struct ZipMember {
  std::string name;
  Region bytes;
  // Only readZip() uses these.
  std::uint64_t storedSize = 0;
  std::uint32_t crc32 = 0;
};

/// The members' bytes are inflated as they are read, which is cheap only in order. A member's
/// checksum is checked when its last byte is read.
std::vector<ZipMember> readZip(const Region& file);

/// Stores the members, with a fixed date, in a Spool: libzip goes back to finish their
/// headers.
Region writeZip(const std::vector<ZipMember>& members, Progress& progress);

}  // namespace poppack::convert
