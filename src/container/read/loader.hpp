#pragma once

#include <functional>
#include <span>

#include "container/read/kept_chunks.hpp"
#include "poppack/reader.hpp"

namespace poppack::detail {

/// A LoadRequest that borrows its section.
struct Wanted {
  const Section& section;
  MutableBytes out;
  std::uint64_t offset = 0;
};

/// Requests that are made when they are needed, so that a million take no memory.
struct WantedList {
  std::size_t size;
  std::function<Wanted(std::size_t)> at;
};

/// How many threads a large load uses. Its reads `wait` if they go to a disk or a server.
unsigned loadThreads(const ReaderOptions& options, bool waits) noexcept;

/// How much of `total` bytes on a server one thread fetches at once. Each fetch waits for a round
/// trip, so all threads get the same few large ones.
std::size_t remoteTaskSize(std::uint64_t total, unsigned threads) noexcept;

bool isRemote(const Section& section);

/// Whether a large load of these sections would wait for a disk or a server, judged from a few.
bool readsWait(std::span<const Section> sections);

/// Fills every request in one parallel pass in file order. `options` give the threads.
void loadInto(const WantedList& requests, const ReaderOptions& options);
void loadInto(std::span<const LoadRequest> requests, const ReaderOptions& options);

/// Section::readInto(), as one of many calls that have `kept` in common.
void loadInto(const Wanted& wanted, KeptChunks& kept);

/// Source::read() for many requests, of which each thread takes some megabytes at a time.
void readInParallel(const Source& source, std::span<const ReadRequest> requests,
                    const ReaderOptions& options);

/// The pass of loadInto() for whole chunks of contiguous payloads that already lie in `out`. It
/// only reads them there.
void checkMapped(const WantedList& mapped, const ReaderOptions& options);

}  // namespace poppack::detail
