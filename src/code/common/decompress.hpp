#pragma once

#include "code/common/budget.hpp"

namespace poppack::code::detail {

enum class Compressor { Lz4, Zstd };

/// All of `stored`, which must give exactly `size` bytes. Throws Error(Corrupt) otherwise. The
/// caller has charged for `size`. The result lies in `room`, which grows if it must, and a zero
/// follows it there.
Bytes decompress(const Region& stored, Compressor compressor, std::uint64_t size, Buffer& room,
                 const Budget& budget);

/// The `size` bytes of a zstd frame, decoded as they are read. That is cheap only in order, and is
/// for one thread at a time.
Region decompressing(const Region& stored, std::uint64_t size, Budget& budget);

}  // namespace poppack::code::detail
