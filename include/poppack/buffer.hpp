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

// What frees its elements when it goes, as a vector does and a span does not.
template <typename R>
concept OwningRange = PlainRange<R> && !std::ranges::borrowed_range<R> &&
                      !std::is_trivially_destructible_v<std::remove_cvref_t<R>>;

// A temporary that can be taken over, and that may hold its own elements.
template <typename R>
concept MovedRange = TemporaryRange<R> && !std::ranges::borrowed_range<R> &&
                     std::is_constructible_v<std::remove_cv_t<R>, R>;

template <typename T>
concept WiderThanByte = sizeof(std::conditional_t<std::is_void_v<T>, char, T>) > 1;
}  // namespace detail

/// Your memory, seen as read-only bytes. Converts from any vector, array, span or string of
/// trivially copyable values. It does not own the memory, so you must keep the memory alive.
class Bytes : public std::span<const std::byte> {
 public:
  Bytes() = default;
  Bytes(const void* data, std::size_t size) : span(static_cast<const std::byte*>(data), size) {}
  /// Deleted because `size` could mean elements or bytes. Pass a span instead.
  template <detail::WiderThanByte T>
  Bytes(T* data, std::size_t size) = delete;
  template <detail::PlainRange R>
  Bytes(const R& range)
      : Bytes(static_cast<const void*>(std::ranges::data(range)),
              std::ranges::size(range) * sizeof(std::ranges::range_value_t<R>)) {}
  template <detail::PlainRange R>
  requires detail::OwningRange<R> Bytes(const R& range POPPACK_BORROWED)
      : Bytes(std::span(std::ranges::data(range), std::ranges::size(range))) {}
  /// Deleted because it is unclear whether a string literal's final zero should be included. Pass a
  /// string_view or a span instead.
  template <std::size_t N>
  Bytes(const char (&)[N]) = delete;  // NOLINT(modernize-avoid-c-arrays)
};

/// Your memory, seen as bytes that the library may fill. Like Bytes, it does not own the memory.
class MutableBytes : public std::span<std::byte> {
 public:
  MutableBytes() = default;
  MutableBytes(void* data, std::size_t size) : span(static_cast<std::byte*>(data), size) {}
  /// Deleted because `size` could mean elements or bytes. Pass a span instead.
  template <detail::WiderThanByte T>
  MutableBytes(T* data, std::size_t size) = delete;
  template <detail::FillableRange R>
  MutableBytes(R&& range)  // NOLINT(bugprone-forwarding-reference-overload)
      : MutableBytes(static_cast<void*>(std::ranges::data(range)),
                     std::ranges::size(range) * sizeof(std::ranges::range_value_t<R>)) {}
};

/// Read-only bytes, with shared ownership of whatever holds them, such as a memory mapping. Cheap
/// to copy; each copy keeps the bytes alive.
class View {
 public:
  View() = default;
  /// The view keeps `owner` alive. `owner` may be null if `bytes` will outlive the view anyway.
  View(Bytes bytes, std::shared_ptr<const void> owner) : bytes_(bytes), owner_(std::move(owner)) {}

  [[nodiscard]] const std::byte* data() const noexcept { return bytes_.data(); }
  [[nodiscard]] std::size_t size() const noexcept { return bytes_.size(); }
  [[nodiscard]] bool empty() const noexcept { return bytes_.empty(); }
  [[nodiscard]] const std::byte* begin() const noexcept { return data(); }
  [[nodiscard]] const std::byte* end() const noexcept { return data() + size(); }

 private:
  Bytes bytes_;
  std::shared_ptr<const void> owner_;
};

namespace detail {
template <MovedRange R>
View takeOver(R&& range) {
  const auto owner = std::make_shared<const R>(std::forward<R>(range));
  return {*owner, owner};
}
}  // namespace detail

/// A block of writable bytes that owns its memory. It can be moved, but not copied.
class POPPACK_API Buffer {
 public:
  Buffer() = default;
  /// Allocates `size` uninitialised bytes, aligned to 64 bytes. A large buffer uses huge pages.
  explicit Buffer(std::size_t size);
  /// Wraps existing memory without a copy. The buffer holds `owner`, which must keep `bytes` alive.
  Buffer(MutableBytes bytes, std::shared_ptr<void> owner)
      : bytes_(bytes), owner_(std::move(owner)) {}

  Buffer(Buffer&& other) noexcept
      : bytes_(std::exchange(other.bytes_, {})), owner_(std::move(other.owner_)) {}
  Buffer& operator=(Buffer&& other) noexcept {
    bytes_ = std::exchange(other.bytes_, {});
    owner_ = std::exchange(other.owner_, nullptr);
    return *this;
  }

  std::byte* data() noexcept POPPACK_BORROWED { return bytes_.data(); }
  [[nodiscard]] const std::byte* data() const noexcept POPPACK_BORROWED { return bytes_.data(); }
  [[nodiscard]] std::size_t size() const noexcept { return bytes_.size(); }
  [[nodiscard]] bool empty() const noexcept { return bytes_.empty(); }
  std::byte* begin() noexcept { return data(); }
  std::byte* end() noexcept { return data() + size(); }
  [[nodiscard]] const std::byte* begin() const noexcept { return data(); }
  [[nodiscard]] const std::byte* end() const noexcept { return data() + size(); }

 private:
  MutableBytes bytes_;
  std::shared_ptr<void> owner_;
};

}  // namespace poppack
