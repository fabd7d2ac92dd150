#pragma once

#include <exception>
#include <mutex>
#include <span>
#include <vector>

#include "base/memory.hpp"
#include "poppack/reader.hpp"

namespace poppack::detail {

/// Reads sections for a copy, which asks for one chunk at a time and nearly in order. From a remote
/// source it fetches what comes next too. It reports no progress, as the writer does. Safe to share
/// among threads; `sections` must outlive it.
class ReadAhead {
 public:
  explicit ReadAhead(std::span<const Section> sections) : sections_(sections) {}

  /// Fills `out` with the chunk at `offset` in the payload of sections[index].
  void readChunk(std::size_t index, std::uint64_t offset, MutableBytes out);

 private:
  bool copyFromWindow(std::size_t index, std::uint64_t offset, MutableBytes out);
  void moveWindow(std::size_t index, std::uint64_t offset);

  std::span<const Section> sections_;
  std::mutex mutex_;  // For the rest.
  std::size_t first_ = 0;
  std::vector<LoadRequest> window_;  // One for each section from first_ on.
  Scratch room_;
  std::exception_ptr failure_;  // Else each waiting thread would try again, in turn.
};

}  // namespace poppack::detail
