#pragma once

#include <cstdint>
#include <istream>
#include <memory>
#include <optional>
#include <vector>

#include "poppack/reader.hpp"

namespace poppack {

/// A section as StreamReader meets it.
struct StreamedSection {
  SectionInfo info;
  Layout layout = Layout::Contiguous;
  /// Of the decoded payload; unknown beforehand if it is framed.
  std::optional<std::uint64_t> size{};
  /// What an alias or a duplicate refers to. Its bytes came with that section, and asking for them
  /// here throws Error(Unsupported).
  std::optional<SectionInfo> original{};
};

/// Reads a file from start to end without seeking, so from a pipe too, and checks every byte.
/// Memory follows the index, not the payloads. For one thread at a time.
///
/// A payload's bytes are provisional until its last byte has been read without an error. That the
/// sections belong together is known only when next() gives nothing. After an error every call
/// throws it again, except that next() can pass a section with an unknown codec or filter.
class POPPACK_API StreamReader {
 public:
  /// Of `options`, only threads, limits and onProgress apply. A signature comes after what it
  /// vouches for, so trustedKeys is refused.
  explicit StreamReader(const Input& input, const ReaderOptions& options = {});
  StreamReader(StreamReader&&) noexcept;
  StreamReader& operator=(StreamReader&&) noexcept;
  ~StreamReader();

  /// Checks what is left of the current section and moves to the next. Gives nothing at the end of
  /// a file that was whole.
  std::optional<StreamedSection> next();

  /// Fills `out` from the current payload, and returns how much: less only at the payload's end.
  std::size_t read(MutableBytes out);
  /// What is left of the current payload.
  Buffer load();
  /// The same as a stream, which rethrows errors. It can be mixed with read().
  std::istream& stream();

  /// The segments read to their end so far.
  const std::vector<SegmentInfo>& segments() const noexcept;

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// Checks every byte of a file or a pipe, and that its index and its records tell the same story.
/// Throws at the first fault. With trustedKeys it reads everything twice, and so takes no pipe.
POPPACK_API void verify(const Input& input, const ReaderOptions& options = {});

}  // namespace poppack
