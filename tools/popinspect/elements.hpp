#pragma once

#include <cstdint>
#include <istream>
#include <memory>
#include <string>
#include <vector>

#include "poppack/buffer.hpp"
#include "poppack/section.hpp"
#include "poppack/tensor_info.hpp"

namespace poppack::tools {

/// Reads the numbers of a standard element type. A complex element is two numbers.
class NumberFormat {
 public:
  /// Holds every value of every type exactly, where it has a 64-bit significand.
  using Number = long double;

  explicit NumberFormat(ElementType::Standard type);

  unsigned bits() const { return bits_; }
  bool isComplex() const { return complex_; }

  /// The number at `index` among those packed in `bytes`.
  Number at(Bytes bytes, std::uint64_t index) const;
  /// Exact for integers; for floats, enough digits to read back the same value.
  std::string toString(Number number) const;

 private:
  enum class Family { Bool, Signed, Unsigned, Float };

  Family family_ = Family::Float;
  unsigned bits_;
  bool complex_ = false;
  std::vector<float> table_;  // Every value of a float of up to 16 bits, by its bits.
};

/// Reads a tensor or a feed of a standard type, a bounded piece at a time. Sections of one shape
/// are cut at the same numbers.
class NumberReader {
 public:
  explicit NumberReader(const Section& section);

  const NumberFormat& format() const { return format_; }
  /// Reads the next piece. False at the end.
  bool next();

  // Of that piece.
  std::uint64_t count() const { return count_; }
  NumberFormat::Number at(std::uint64_t index) const { return format_.at(piece_, index); }
  /// `first` must start a byte.
  Bytes bytesOf(std::uint64_t first, std::uint64_t count) const;

 private:
  NumberFormat format_;
  std::unique_ptr<std::istream> stream_;
  // Each replica group, and each item of a feed, is an array that starts on a byte.
  std::uint64_t perArray_;
  std::uint64_t leftInArray_ = 0;
  std::uint64_t bytesLeft_;
  std::uint64_t count_ = 0;
  std::string piece_;
};

}  // namespace poppack::tools
