#pragma once

#include <span>

#include "poppack/reader.hpp"

namespace poppack::detail {

/// How many threads a large load uses.
unsigned loadThreads(const ReaderOptions& options, bool remote) noexcept;

bool isRemote(const Section& section);

/// Fills every request in one parallel pass in file order. `options` give the threads and the
/// progress.
void loadInto(std::span<const LoadRequest> requests, const ReaderOptions& options);

/// Checks whole chunks of a contiguous payload where they lie. `bytes` start at `firstChunk`.
void checkInPlace(const Section& section, std::uint64_t firstChunk, Bytes bytes);

}  // namespace poppack::detail
