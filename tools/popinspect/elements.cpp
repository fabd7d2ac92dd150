#include "popinspect/elements.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <map>

namespace poppack::tools {
namespace {

using Type = ElementType;

// What a small float does with the bit patterns that are not numbers.
enum class Specials {
  Ieee,          // The highest exponent is infinity and NaN.
  NanAtTop,      // Only all ones, with either sign, is NaN.
  NegativeZero,  // NaN takes the place of -0.
  None,
};

struct SmallFloat {
  int exponentBits;
  int mantissaBits;
  int bias;
  Specials specials;
};

const std::map<Type::Standard, SmallFloat>& smallFloats() {
  static const std::map<Type::Standard, SmallFloat> kFormats{
      {Type::F16, {5, 10, 15, Specials::Ieee}},
      {Type::C32, {5, 10, 15, Specials::Ieee}},
      {Type::BF16, {8, 7, 127, Specials::Ieee}},
      {Type::F8E3M4, {3, 4, 3, Specials::Ieee}},
      {Type::F8E4M3, {4, 3, 7, Specials::Ieee}},
      {Type::F8E4M3B11FNUZ, {4, 3, 11, Specials::NegativeZero}},
      {Type::F8E4M3FN, {4, 3, 7, Specials::NanAtTop}},
      {Type::F8E4M3FNUZ, {4, 3, 8, Specials::NegativeZero}},
      {Type::F8E5M2, {5, 2, 15, Specials::Ieee}},
      {Type::F8E5M2FNUZ, {5, 2, 16, Specials::NegativeZero}},
      {Type::F8E8M0FNU, {8, 0, 127, Specials::NanAtTop}},
      {Type::F6E2M3FN, {2, 3, 1, Specials::None}},
      {Type::F6E3M2FN, {3, 2, 3, Specials::None}},
      {Type::F4E2M1FN, {2, 1, 1, Specials::None}}};
  return kFormats;
}

float valueOf(const SmallFloat& format, int bits) {
  const int magnitudeBits = format.exponentBits + format.mantissaBits;
  const int magnitude = bits & ((1 << magnitudeBits) - 1);
  const float sign = bits == magnitude ? 1 : -1;
  const int exponent = magnitude >> format.mantissaBits;
  const int mantissa = magnitude & ((1 << format.mantissaBits) - 1);
  if (format.specials == Specials::Ieee && exponent == (1 << format.exponentBits) - 1) {
    return mantissa == 0 ? sign * INFINITY : NAN;
  }
  if (format.specials == Specials::NanAtTop && magnitude == (1 << magnitudeBits) - 1) return NAN;
  if (format.specials == Specials::NegativeZero && sign < 0 && magnitude == 0) return NAN;
  // With no mantissa there are no subnormals, and no zero.
  const bool subnormal = exponent == 0 && format.mantissaBits != 0;
  const int significand = subnormal ? mantissa : mantissa + (1 << format.mantissaBits);
  return sign * std::ldexp(static_cast<float>(significand),
                           (subnormal ? 1 : exponent) - format.bias - format.mantissaBits);
}

// On macOS for Arm, a long double is only a double.
NumberFormat::Number exactly(auto integer) {
  using Number = NumberFormat::Number;
  const auto number = static_cast<Number>(integer);
  if (std::numeric_limits<Number>::digits < 64 && std::fabs(number) >= 0x1p53) {
    throw Error(ErrorCode::Unsupported,
                fmt::format("this system cannot compute exactly with the integer {}", integer));
  }
  return number;
}

}  // namespace

NumberFormat::NumberFormat(Type::Standard type) {
  const Type sizes(type);
  const char letter = sizes.name().front();
  complex_ = letter == 'c';
  bits_ = 8 * sizes.blockBytes() / sizes.blockElements() / (complex_ ? 2 : 1);
  if (type == Type::Bool) family_ = Family::Bool;
  if (letter == 'i') family_ = Family::Signed;
  if (letter == 'u') family_ = Family::Unsigned;
  if (const auto small = smallFloats().find(type); small != smallFloats().end()) {
    for (int bits = 0; bits < 1 << bits_; ++bits) table_.push_back(valueOf(small->second, bits));
  }
}

NumberFormat::Number NumberFormat::at(Bytes bytes, std::uint64_t index) const {
  const std::uint64_t firstBit = index * bits_;
  const Bytes from = bytes.subspan(firstBit / 8);
  std::uint64_t word = 0;
  if (from.size() >= sizeof word) {
    std::memcpy(&word, from.data(), sizeof word);
  } else {
    std::memcpy(&word, from.data(), from.size());
  }
  const std::uint64_t atTop = word >> firstBit % 8 << (64 - bits_);
  const std::uint64_t raw = atTop >> (64 - bits_);
  if (family_ == Family::Signed) return exactly(static_cast<std::int64_t>(atTop) >> (64 - bits_));
  if (family_ != Family::Float) return exactly(raw);
  if (!table_.empty()) return table_[raw];
  if (bits_ == 32) return std::bit_cast<float>(static_cast<std::uint32_t>(raw));
  return std::bit_cast<double>(raw);
}

std::string NumberFormat::toString(Number number) const {
  if (family_ == Family::Bool) return number != 0 ? "true" : "false";
  if (family_ == Family::Signed) return fmt::to_string(static_cast<std::int64_t>(number));
  if (family_ == Family::Unsigned) return fmt::to_string(static_cast<std::uint64_t>(number));
  if (std::isnan(number)) return "nan";
  if (bits_ == 64) return fmt::to_string(static_cast<double>(number));
  return fmt::to_string(static_cast<float>(number));
}

NumberReader::NumberReader(const Section& section)
    : format_(section.tensorInfo().type.standard().value()),
      stream_(section.stream()),
      perArray_(section.tensorInfo().elementCount() * (format_.isComplex() ? 2 : 1)),
      bytesLeft_(section.size()) {}

bool NumberReader::next() {
  constexpr std::uint64_t kNumbersAtOnce = 1 << 20;
  if (bytesLeft_ == 0) return false;
  if (leftInArray_ == 0) leftInArray_ = perArray_;
  count_ = std::min(kNumbersAtOnce, leftInArray_);
  piece_.resize((count_ * format_.bits() + 7) / 8);
  stream_->read(piece_.data(), std::ssize(piece_));
  leftInArray_ -= count_;
  bytesLeft_ -= piece_.size();
  return true;
}

Bytes NumberReader::bytesOf(std::uint64_t first, std::uint64_t count) const {
  return Bytes(piece_).subspan(first * format_.bits() / 8, (count * format_.bits() + 7) / 8);
}

}  // namespace poppack::tools
