#pragma once

#include <cstddef>
#include <memory>
#include <ranges>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include "poppack/export.hpp"

namespace poppack {

namespace detail {
template <typename T>
concept PlainValue =
    std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> && !std::ranges::view<T>;

template <typename R>
concept PlainRange = std::ranges::contiguous_range<R> && std::ranges::sized_range<R> &&
    PlainValue<std::ranges::range_value_t<R>>;

template <typename R>
concept FillableRange = PlainRange<R> && std::ranges::borrowed_range<R> &&
    std::ranges::output_range<R, std::ranges::range_value_t<R>>;

template <typename R>
concept TemporaryRange = PlainRange<R> && !std::is_reference_v<R>;

template <typename T>
concept WiderThanByte = sizeof(std::conditional_t<std::is_void_v<T>, char, T>) > 1;
}  // namespace detail

/// The caller's memory as bytes to read: any vector, array, span or string of plain values.
/// Owns nothing.
class Bytes : public std::span<const std::byte> {
 public:
  Bytes() = default;
  Bytes(const void* data, std::size_t size) : span(static_cast<const std::byte*>(data), size) {}
  /// The size could mean elements or bytes: pass a span.
  template <detail::WiderThanByte T>
  Bytes(T* data, std::size_t size) = delete;
  template <detail::PlainRange R>
  Bytes(const R& range)
      : Bytes(static_cast<const void*>(std::ranges::data(range)),
              std::ranges::size(range) * sizeof(std::ranges::range_value_t<R>)) {}
  /// A string literal may or may not be meant with its final zero: pass a string_view or a span.
  template <std::size_t N>
  Bytes(const char (&)[N]) = delete;  // NOLINT(modernize-avoid-c-arrays)
};

/// The caller's memory as bytes to fill. Owns nothing.
class MutableBytes : public std::span<std::byte> {
 public:
  MutableBytes() = default;
  MutableBytes(void* data, std::size_t size) : span(static_cast<std::byte*>(data), size) {}
  /// The size could mean elements or bytes: pass a span.
  template <detail::WiderThanByte T>
  MutableBytes(T* data, std::size_t size) = delete;
  template <detail::FillableRange R>
  MutableBytes(R&& range)  // NOLINT(bugprone-forwarding-reference-overload)
      : MutableBytes(static_cast<void*>(std::ranges::data(range)),
                     std::ranges::size(range) * sizeof(std::ranges::range_value_t<R>)) {}
};

/// Read-only bytes, and a share in whatever keeps them alive. Cheap to copy.
class View {
 public:
  View() = default;
  /// `owner` may be null if `bytes` outlive the view anyway.
  View(Bytes bytes, std::shared_ptr<const void> owner) : bytes_(bytes), owner_(std::move(owner)) {}

  const std::byte* data() const noexcept { return bytes_.data(); }
  std::size_t size() const noexcept { return bytes_.size(); }
  bool empty() const noexcept { return bytes_.empty(); }
  const std::byte* begin() const noexcept { return data(); }
  const std::byte* end() const noexcept { return data() + size(); }

 private:
  Bytes bytes_;
  std::shared_ptr<const void> owner_;
};

/// Writable bytes with one owner.
class POPPACK_API Buffer {
 public:
  Buffer() = default;
  /// Allocates `size` uninitialised bytes, aligned to 64, on huge pages if they are many.
  explicit Buffer(std::size_t size);
  /// Takes over `bytes`, which `owner` keeps alive.
  Buffer(MutableBytes bytes, std::shared_ptr<void> owner)
      : bytes_(bytes), owner_(std::move(owner)) {}

  Buffer(Buffer&& other) noexcept
      : bytes_(std::exchange(other.bytes_, {})), owner_(std::move(other.owner_)) {}
  Buffer& operator=(Buffer&& other) noexcept {
    bytes_ = std::exchange(other.bytes_, {});
    owner_ = std::exchange(other.owner_, nullptr);
    return *this;
  }

  std::byte* data() noexcept { return bytes_.data(); }
  const std::byte* data() const noexcept { return bytes_.data(); }
  std::size_t size() const noexcept { return bytes_.size(); }
  bool empty() const noexcept { return bytes_.empty(); }
  std::byte* begin() noexcept { return data(); }
  std::byte* end() noexcept { return data() + size(); }
  const std::byte* begin() const noexcept { return data(); }
  const std::byte* end() const noexcept { return data() + size(); }

 private:
  MutableBytes bytes_;
  std::shared_ptr<void> owner_;
};

}  // namespace poppack
