#pragma once

#include <functional>
#include <span>
#include <vector>

#include "poppack/reader.hpp"
#include "support/export.hpp"

// Built on the public API alone, so that the optional libraries and the tools may use it too.
namespace poppack::detail {

/// For reading a list of payloads in order, in small pieces, with few large loads. It keeps a
/// window of whole, checked chunks, which may span many sections. For one thread at a time.
class POPPACK_SUPPORT ReadAhead {
 public:
  using Load = std::function<void(std::span<const LoadRequest>)>;

  /// The window starts with `firstSize` bytes, and doubles up to `largestSize` for as long as the
  /// reading goes on in order.
  ReadAhead(Load load, std::size_t firstSize, std::size_t largestSize)
      : load_(std::move(load)), firstSize_(firstSize), largestSize_(largestSize) {}
  /// With a window that suits copying whole sections out of `reader`.
  explicit ReadAhead(const Reader& reader);

  /// Adds a section to the end of the list, and gives its place there.
  std::size_t add(Section section);
  const Section& section(std::size_t place) const { return sections_[place]; }

  /// The window's part of one payload, which includes bytes [begin, end). Valid until the next
  /// call.
  const LoadRequest& hold(std::size_t place, std::uint64_t begin, std::uint64_t end);
  /// Fills `out` from `offset` in one payload. A chunk or more is loaded straight into `out`.
  void read(std::size_t place, std::uint64_t offset, MutableBytes out);
  /// Whether the window has already moved beyond this byte.
  bool hasPassed(std::size_t place, std::uint64_t offset) const;

 private:
  const LoadRequest* partOf(std::size_t place) const;
  void moveWindow(std::size_t place, std::uint64_t offset, std::size_t size);

  Load load_;
  std::size_t firstSize_;
  std::size_t largestSize_;
  std::vector<Section> sections_;
  std::size_t first_ = 0;
  std::vector<LoadRequest> window_;  // One for each section from first_ on.
  std::size_t windowSize_ = 0;
  Buffer memory_;
};

}  // namespace poppack::detail
