#pragma once

#include <cstdint>
#include <istream>
#include <memory>
#include <optional>

#include "poppack/buffer.hpp"
#include "poppack/descriptor.hpp"

namespace poppack {

namespace detail {
struct Segment;
}  // namespace detail

/// How a section's payload is stored.
enum class Layout : std::uint8_t {
  Contiguous = 0,  ///< As it is, in one aligned run.
  Framed = 1,      ///< Chunk by chunk: compressed, or of a size unknown beforehand.
  Alias = 2,       ///< Tied to an earlier section: the two are one object, as tied weights are.
  Duplicate = 3,   ///< Equal to an earlier section's, and so stored once. Otherwise unrelated.
};

/// One section of an open file. Cheap to copy; keeps the file open. Safe to share among threads.
///
/// Every way of reading checks each chunk that it touches, and throws Error(Corrupt) if one fails.
class POPPACK_API Section : public SectionInfo {
 public:
  /// Of the decoded payload.
  std::uint64_t size() const noexcept;
  /// What the payload takes in the file: 0 for an alias or a duplicate.
  std::uint64_t storedSize() const noexcept;
  /// Identifies the decoded payload, however it is stored.
  Hash digest() const noexcept;
  Layout layout() const noexcept;
  /// The section that an alias or a duplicate refers to.
  std::optional<Section> original() const;
  /// Its place in Reader::segments().
  std::size_t segment() const noexcept;

  /// The whole payload, read in parallel into new memory.
  Buffer load() const;
  /// Decodes bytes [offset, offset + out.size()) into `out`, reading only the chunks they touch.
  /// After an error `out` is unspecified.
  void readInto(MutableBytes out, std::uint64_t offset = 0) const;
  /// The payload as a seekable stream, in bounded memory. It rethrows errors, so damage never looks
  /// like the end of the data.
  std::unique_ptr<std::istream> stream() const;

  /// Whether the payload is stored contiguously, here or in the original, as view() needs.
  bool isContiguous() const noexcept;
  /// Maps the payload from `offset`, to its end or for `size` bytes, and checks it once. Throws
  /// Error(Unsupported) if it is not contiguous or the source cannot be mapped. As with any
  /// mapping, the file must not be changed in place meanwhile; saving over it is safe.
  View view(std::uint64_t offset = 0, std::optional<std::uint64_t> size = {}) const;
  /// Like view(), but writable. What is written reaches neither the file nor other views.
  Buffer viewCopyOnWrite() const;

  /// Whether both are one and the same section of one Reader.
  friend bool operator==(const Section& a, const Section& b) noexcept {
    return a.segment_ == b.segment_ && a.number_ == b.number_;
  }

 private:
  friend struct detail::Access;
  Section(SectionInfo info, std::shared_ptr<const detail::Segment> segment, std::uint32_t number);

  std::shared_ptr<const detail::Segment> segment_;
  std::uint32_t number_;
};

}  // namespace poppack
