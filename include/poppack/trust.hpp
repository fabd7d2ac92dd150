#pragma once

#include <cstdint>
#include <functional>

#include "poppack/buffer.hpp"

namespace poppack {

class Reader;

/// Checks payload bytes before a Reader returns them. It is called with each decoded chunk, which
/// has 1 MiB unless it is the last of its payload. `section` is a position in the sections() of the
/// Reader that the Trust was given, and `chunk` is the chunk's number within the payload. To refuse
/// the chunk, throw Error(Untrusted) with the cause. Several threads may call it at once.
using ChunkCheck = std::function<void(std::size_t section, std::uint64_t chunk, Bytes decoded)>;

/// The type of the `trustedKeys` options, to which you normally assign a sign::TrustedKeys. It
/// decides whether a file may be used, given a Reader of that file alone, in which the signature
/// sections are visible. It returns the ChunkCheck for the file's payloads, or throws
/// Error(Untrusted) with the cause.
using Trust = std::function<ChunkCheck(const Reader& file)>;

}  // namespace poppack
