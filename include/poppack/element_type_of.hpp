#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <ranges>
#include <type_traits>

#include "poppack/tensor_info.hpp"

namespace poppack {

/// Gives the ElementType of a C++ type, for Writer::addValues() and Section::readValues(). It knows
/// bool, the integers but char, float, double and std::complex of those two. Specialise it for a
/// type of your own, which must have the size of one element:
///
///     template <>
///     struct poppack::ElementTypeOf<MyHalf> {
///       static constexpr auto kValue = ElementType::F16;
///     };
template <typename T>
struct ElementTypeOf;

namespace detail {
template <ElementType::Standard Type>
struct StandardElement {
  static constexpr ElementType::Standard kValue = Type;
};

constexpr ElementType::Standard integerElement(bool isSigned, std::size_t size) {
  if (size == 1) return isSigned ? ElementType::I8 : ElementType::U8;
  if (size == 2) return isSigned ? ElementType::I16 : ElementType::U16;
  if (size == 4) return isSigned ? ElementType::I32 : ElementType::U32;
  return isSigned ? ElementType::I64 : ElementType::U64;
}

// char is signed on some platforms and unsigned on others.
template <typename T>
concept PortableInteger =
    std::integral<T> && !std::same_as<T, char> && !std::same_as<T, wchar_t> && sizeof(T) <= 8;

template <typename R>
ElementType elementTypeIn() {
  return ElementTypeOf<std::ranges::range_value_t<R>>::kValue;
}
}  // namespace detail

template <detail::PortableInteger T>
struct ElementTypeOf<T>
    : detail::StandardElement<detail::integerElement(std::is_signed_v<T>, sizeof(T))> {};
template <>
struct ElementTypeOf<bool> : detail::StandardElement<ElementType::Bool> {};
template <>
struct ElementTypeOf<float> : detail::StandardElement<ElementType::F32> {};
template <>
struct ElementTypeOf<double> : detail::StandardElement<ElementType::F64> {};
template <>
struct ElementTypeOf<std::complex<float>> : detail::StandardElement<ElementType::C64> {};
template <>
struct ElementTypeOf<std::complex<double>> : detail::StandardElement<ElementType::C128> {};

}  // namespace poppack
