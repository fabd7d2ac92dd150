#pragma once

#include <span>

#include "poppack/reader.hpp"

namespace poppack::detail {

/// Fills every request in one parallel pass in file order. Each chunk is checked straight after it
/// is read, while it is still in the CPU's cache. `options` give the threads and the progress.
void loadInto(std::span<const LoadRequest> requests, const ReaderOptions& options);

/// Checks whole chunks of a contiguous payload where they lie. `bytes` start at `firstChunk`.
void checkInPlace(const Section& section, std::uint64_t firstChunk, Bytes bytes);

/// Throws Error(InvalidArgument) unless the range lies within the payload.
void checkRange(const Section& section, std::uint64_t offset, std::uint64_t size);

}  // namespace poppack::detail
