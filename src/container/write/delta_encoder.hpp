#pragma once

#include <mutex>
#include <optional>

#include "codec/window_finder.hpp"
#include "container/read/delta_decoder.hpp"

namespace poppack::detail {

/// The payload that one section is stored against. Safe to share among threads.
class DeltaBase {
 public:
  /// `section` is the new one. `bases` must outlive this.
  DeltaBase(const Bases& bases, const Section& base, const SectionInfo& section);

  /// Whether it may come to hold a WindowFinder, which is large.
  bool isSearched() const noexcept { return wordSize_ == 0 && size_ > WindowFinder::kWindowSize; }

 private:
  friend class DeltaEncoder;

  const Bases& bases_;
  Hash digest_;
  std::uint64_t size_;
  std::size_t wordSize_;  // Of an array, whose elements keep their places. Otherwise 0.
  std::timed_mutex mutex_;
  std::optional<WindowFinder> finder_;  // Made when the first chunk needs it.
};

/// Stores chunks against their base where that is smaller, and otherwise compresses them. For one
/// thread at a time.
class DeltaEncoder {
 public:
  struct NewChunk {
    Bytes bytes;
    Hash hash;
    std::uint64_t offset;  ///< In its payload.
    Filter filter;
    int level;
  };

  /// `kept` must outlive this.
  explicit DeltaEncoder(KeptChunks& kept) : reader_(kept) {}

  /// As ChunkEncoder::encode(). `base` may be null.
  EncodedChunk encode(const NewChunk& chunk, DeltaBase* base, Scratch& scratch);

 private:
  struct Candidate {
    Codec codec;
    DeltaChunk delta;
  };

  std::optional<Candidate> asChanges(const NewChunk& chunk, const DeltaBase& base);
  std::optional<Candidate> afterWindow(const NewChunk& chunk, DeltaBase& base);
  const WindowFinder& finderOf(DeltaBase& base);
  Bytes read(const DeltaBase& base, const Window& window);

  ChunkEncoder encoder_;
  DeltaDecoder reader_;
  Scratch window_;
};

}  // namespace poppack::detail
