#pragma once

#include <cstdint>
#include <istream>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "poppack/buffer.hpp"
#include "poppack/descriptor.hpp"
#include "poppack/element_type_of.hpp"

namespace poppack {

namespace detail {
struct Segment;
}  // namespace detail

/// How a section's payload is stored.
enum class Layout : std::uint8_t {
  Contiguous = 0,  ///< Uncompressed, as one aligned run of bytes that can be mapped.
  Framed = 1,      ///< Chunk by chunk, because it is compressed or its size was not known at first.
  Alias = 2,       ///< Shared with an earlier section: both are one object, as tied weights are.
  Duplicate = 3,   ///< Equal to an earlier section's and so stored once, but a separate object.
};

/// Compressed payloads are smaller, but load more slowly and cannot be mapped. In tensors and feeds
/// of floats, the bytes are first regrouped by their position within each float ("byte planes"), if
/// that makes the payload smaller still.
enum class Compression {
  None,
  Zstd,
  /// Like Zstd, but a payload that resembles an earlier one is stored as its difference from that.
  /// This suits a library of kernels. Each can still be loaded alone. It needs format 1.3.
  Cross,
};

/// One section of an open file: its descriptor (see SectionInfo) and access to its payload, which
/// is the section's bytes. Cheap to copy; keeps the file open. Safe to share among threads.
///
/// A payload is divided into chunks of 1 MiB, each with a checksum. Every way of reading checks the
/// chunks that it touches, and throws Error(Corrupt) if one is damaged, unless the Reader has the
/// option `skipPayloadVerification`.
class POPPACK_API Section : public SectionInfo {
 public:
  /// The size of the payload in bytes, after any decompression.
  [[nodiscard]] std::uint64_t size() const noexcept;
  /// The number of bytes that the payload takes in the file: 0 for an alias or a duplicate.
  [[nodiscard]] std::uint64_t storedSize() const noexcept;
  /// A hash that identifies the payload's content. Compression and layout do not affect it.
  [[nodiscard]] Hash digest() const noexcept;
  [[nodiscard]] Layout layout() const noexcept;
  /// How the payload is compressed, and so how a copy will be. It is None in a delta.
  [[nodiscard]] Compression compression() const noexcept;
  /// For an alias or a duplicate, the earlier section that it refers to; otherwise nothing.
  [[nodiscard]] std::optional<Section> original() const;
  /// The position of this section's segment in Reader::segments().
  [[nodiscard]] std::size_t segment() const noexcept;

  /// If the payload is stored as a delta, the digest of the payload that it needs as its base. This
  /// reads one chunk.
  [[nodiscard]] std::optional<Hash> baseDigest() const;

  /// Reads a whole tensor or feed into a vector, an array or a span of values. Throws
  /// Error(Mismatch) unless they have its element type (see ElementTypeOf) and their number is its
  /// number of elements.
  template <detail::FillableRange R>
  void readValues(R&& out) const {
    readCheckedValues(out, detail::elementTypeIn<R>(), sizeof(std::ranges::range_value_t<R>));
  }
  /// The same into a new vector. For bool, which a vector packs into bits, use readValues().
  template <typename T>
  std::vector<T> loadValues() const {
    std::vector<T> values(countOfValues(ElementTypeOf<T>::kValue, sizeof(T)));
    readValues(values);
    return values;
  }

  /// Reads the whole payload into new memory, in parallel.
  Buffer load() const;
  /// The same as a string, whose c_str() suits a driver that wants PTX or source with a final zero.
  std::string loadText() const;
  /// Decodes bytes [offset, offset + out.size()) into `out`, reading only the chunks they touch.
  /// It takes any memory, of any size: for a whole tensor, prefer readValues().
  /// Throws Error(InvalidArgument) if that range goes past the end of the payload. After any error,
  /// the contents of `out` are unspecified.
  void readInto(MutableBytes out, std::uint64_t offset = 0) const;
  /// The payload as a seekable stream, in bounded memory. The stream throws on an error, so damage
  /// never looks like the end of the data.
  std::unique_ptr<std::istream> stream() const;

  /// Whether the payload is stored as one uncompressed run of bytes, which view() needs. For an
  /// alias or a duplicate, this is the answer for its original.
  [[nodiscard]] bool isContiguous() const noexcept;
  /// Maps the payload into memory from `offset`, for `size` bytes or to its end, and checks those
  /// bytes once. The View may outlive this Section. Throws Error(Unsupported) if the payload is not
  /// contiguous or its Source cannot be mapped. As with any mapping, the file must not be changed
  /// in place while the View lives; replacing the file with an atomic save is safe. If the Reader
  /// has `trustedKeys`, the View is a copy instead, unless it also has `assumeImmutable`.
  View view(std::uint64_t offset = 0, std::optional<std::uint64_t> size = {}) const;
  /// Like view(), but writable. Your changes reach neither the file nor other views.
  Buffer viewCopyOnWrite() const;
  /// The same for `size` bytes from `offset`.
  Buffer viewPartCopyOnWrite(std::uint64_t offset, std::uint64_t size) const;

  /// True if both refer to the same section of the same Reader. Payloads are not compared.
  friend bool operator==(const Section& a, const Section& b) noexcept {
    return a.segment_ == b.segment_ && a.number_ == b.number_;
  }

 private:
  friend struct detail::Access;
  Section(SectionInfo info, std::shared_ptr<const detail::Segment> segment, std::uint32_t number);
  std::size_t countOfValues(const ElementType& type, std::size_t valueSize) const;
  void readCheckedValues(MutableBytes out, const ElementType& type, std::size_t valueSize) const;

  std::shared_ptr<const detail::Segment> segment_;
  std::uint32_t number_;
};

}  // namespace poppack
