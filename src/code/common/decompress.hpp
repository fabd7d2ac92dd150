#pragma once

#include "code/common/budget.hpp"

namespace poppack::code::detail {

enum class Compressor { Lz4, Zstd };

/// All of `stored`, which must give exactly `size` bytes. Throws Error(Corrupt) otherwise.
Region decompress(const Region& stored, Compressor compressor, std::uint64_t size, Budget& budget);

}  // namespace poppack::code::detail
