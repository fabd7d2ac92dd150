#pragma once

#include <algorithm>
#include <cstring>
#include <span>

#include "base/fail.hpp"
#include "poppack/poppack.h"
#include "poppack/poppack.hpp"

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
  if (pointer == nullptr) fail(ErrorCode::InvalidArgument, name, " is NULL");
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

// When a struct gains a field, this must go on accepting the size that the struct has now.
template <typename T>
void checkStructSize(const T& given, const char* name) {
  constexpr std::size_t kLargestStruct = 4096;
  if (given.struct_size >= sizeof(T) && given.struct_size <= kLargestStruct) return;
  fail(ErrorCode::InvalidArgument, "the struct_size of ", name, " is ", given.struct_size, ", not ",
       sizeof(T));
}

/// The caller's struct, which may be from a later header, or the defaults for NULL.
template <typename T>
T copyIn(const T* given, const char* name) {
  if (given == nullptr) return T{};
  checkStructSize(*given, name);
  const Bytes later = Bytes(static_cast<const void*>(given), given->struct_size).subspan(sizeof(T));
  if (std::ranges::any_of(later, [](std::byte one) { return one != std::byte{}; })) {
    fail(ErrorCode::Unsupported, name, " has a field set that needs a newer Poppack");
  }
  return *given;
}

/// Fills the caller's struct, and zeroes any fields of a later header.
template <typename T>
void copyOut(T value, T* to, const char* name) {
  checkStructSize(required(to, name), name);
  value.struct_size = to->struct_size;
  std::memset(to, 0, value.struct_size);
  *to = value;
}

}  // namespace poppack::capi
