#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>

#include "poppack/poppack.h"
#include "poppack/poppack.hpp"
#include "support/fail.hpp"

// What every function of the C API does with its arguments and its errors.
namespace poppack::capi {

using detail::fail;

/// The exception that is being handled, for the caller to free.
poppack_error* currentError();

/// Takes over what a callback returned, and throws it if it is an error.
void throwIfError(poppack_error* error);

/// Runs `work`, and gives what it throws as an error.
poppack_error* guarded(const auto& work) {
  try {
    work();
    return nullptr;
  } catch (...) {
    return currentError();
  }
}

CallOptions callOptionsFrom(const poppack_call* call);

poppack_error* guarded(const poppack_call* call, const auto& work) {
  return guarded([&] {
    const CallScope scope(callOptionsFrom(call));
    work();
  });
}

template <typename T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) fail(ErrorCode::InvalidArgument, "{} is NULL", name);
  return *pointer;
}

/// Sets `*handle` to what `make` returns, or to NULL if that fails.
template <typename T>
poppack_error* giving(T** handle, const char* name, const poppack_call* call, const auto& make) {
  if (handle != nullptr) *handle = nullptr;
  return guarded(call, [&] {
    T*& place = required(handle, name);
    place = make();
  });
}

template <typename T>
std::span<T> arrayOf(T* items, std::size_t count, const char* name) {
  return {count == 0 ? items : &required(items, name), count};
}

inline Bytes bytesOf(const void* data, std::size_t size) {
  return arrayOf(static_cast<const std::byte*>(data), size, "data");
}

inline std::string textOf(poppack_text text) {
  const std::span<const char> all = arrayOf(text.data, text.size, "a text's data");
  return {all.begin(), all.end()};
}

inline std::string textOf(const char* text) { return text == nullptr ? "" : text; }

/// It points into `text`.
inline poppack_text toC(const std::string& text) { return {text.c_str(), text.size()}; }
inline poppack_hash toC(const Hash& hash) { return {hash.high, hash.low}; }
inline Hash hashOf(const poppack_hash& hash) { return {hash.high, hash.low}; }

/// The size that a struct had when it was first released.
template <typename T>
inline constexpr std::size_t kFirstSize = sizeof(T);
template <>
inline constexpr std::size_t kFirstSize<poppack_expectations> = offsetof(poppack_expectations,
                                                                         trusted_keys_file);
template <>
inline constexpr std::size_t kFirstSize<poppack_read_options> = offsetof(poppack_read_options,
                                                                         allow_unsigned);
template <>
inline constexpr std::size_t kFirstSize<poppack_reader_info> = offsetof(poppack_reader_info,
                                                                        signed_by);
template <>
inline constexpr std::size_t kFirstSize<poppack_write_options> = offsetof(poppack_write_options,
                                                                          signer);
template <>
inline constexpr std::size_t kFirstSize<poppack_cache_options> = offsetof(poppack_cache_options,
                                                                          signer);

/// `given` may be smaller than a T, so it is not used as one.
template <typename T>
std::size_t structSizeOf(const void* given, const char* name) {
  const std::size_t size = *static_cast<const std::size_t*>(given);
  constexpr std::size_t kLargestStruct = 4096;
  if (size >= kFirstSize<T> && size % alignof(T) == 0 && size <= kLargestStruct) return size;
  fail(ErrorCode::InvalidArgument, "the struct_size of {} is {}, not {}", name, size, sizeof(T));
}

/// The caller's struct, which may be from an earlier or a later header, or the defaults for NULL.
template <typename T>
T copyIn(const T* given, const char* name) {
  if (given == nullptr) return T{};
  const std::size_t size = structSizeOf<T>(given, name);
  const std::size_t known = std::min(size, sizeof(T));
  const Bytes later = Bytes(static_cast<const void*>(given), size).subspan(known);
  T copy{};
  std::memcpy(&copy, given, known);
  bool isNewer = std::ranges::any_of(later, [](std::byte one) { return one != std::byte{}; });
  if constexpr (requires { copy.reserved; }) isNewer = isNewer || copy.reserved != 0;
  if constexpr (requires { copy.reserved2; }) isNewer = isNewer || copy.reserved2 != 0;
  if (isNewer) fail(ErrorCode::Unsupported, "{} has a field set that needs a newer Poppack", name);
  return copy;
}

/// Fills the caller's struct, and zeroes any fields of a later header.
template <typename T>
void copyOut(T value, T* to, const char* name) {
  if (to == nullptr) fail(ErrorCode::InvalidArgument, "{} is NULL", name);
  value.struct_size = structSizeOf<T>(to, name);
  std::memset(to, 0, value.struct_size);
  std::memcpy(to, &value, std::min(value.struct_size, sizeof value));
}

}  // namespace poppack::capi
