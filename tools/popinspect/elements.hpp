#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "poppack/buffer.hpp"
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

}  // namespace poppack::tools
