#pragma once

#include <span>
#include <vector>

#include "poppack/reader.hpp"

namespace poppack::detail {

/// Bytes [offset, offset + size) of a payload, which has them.
struct PayloadRange {
  const Section* section;
  std::uint64_t offset;
  std::uint64_t size;
};

/// Maps each range, and checks all the chunks that they touch in one parallel pass. `Mapped` is
/// View, or Buffer for copy-on-write. A signed section is checked against its signature too.
template <typename Mapped>
std::vector<Mapped> mapChecked(std::span<const PayloadRange> ranges, const ReaderOptions& options);

/// Bytes that were loaded, as a View or still as a Buffer.
template <typename Mapped>
Mapped asMapped(Buffer loaded) {
  if constexpr (std::is_same_v<Mapped, Buffer>) {
    return loaded;
  } else {
    const auto owner = std::make_shared<const Buffer>(std::move(loaded));
    return {*owner, owner};
  }
}

}  // namespace poppack::detail
