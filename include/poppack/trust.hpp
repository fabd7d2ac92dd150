#pragma once

#include <cstdint>
#include <functional>

#include "poppack/buffer.hpp"

namespace poppack {

class Reader;

/// Is shown each decoded chunk of 1 MiB, or a payload's shorter last one, before it is handed out.
/// `section` is a place in the file's Reader::sections(). Throws Error(Untrusted) with the cause to
/// refuse it. Several threads call at once.
using ChunkCheck = std::function<void(std::size_t section, std::uint64_t chunk, Bytes decoded)>;

/// Decides whether a file may be used, given a Reader of that file alone, signatures included.
/// Gives the check for its chunks, or throws Error(Untrusted) with the cause. sign::TrustedKeys
/// is one.
using Trust = std::function<ChunkCheck(const Reader& file)>;

}  // namespace poppack
