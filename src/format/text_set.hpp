#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace poppack::detail {

/// A set of strings that only grows. It is flat, since with a million entries a std::unordered_set
/// spends most of its time waiting for its nodes.
class TextSet {
 public:
  /// False if it was there already. If this throws, the set is as it was.
  bool insert(std::string_view text);
  bool contains(std::string_view text) const noexcept { return numberOf(text).has_value(); }
  /// How many were inserted before it.
  std::optional<std::size_t> numberOf(std::string_view text) const noexcept;
  std::size_t size() const noexcept { return size_; }

 private:
  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t number = 0;
  };

  std::uint32_t hashOf(std::string_view text) const noexcept;
  // Of the text, or of the free slot where it would go.
  std::size_t placeOf(std::string_view text, std::uint32_t hash) const noexcept;
  void grow();

  std::vector<Slot> slots_;  // A power of two, at most half in use.
  // For each slot a few bits of its hash, or 0 if it is free. Unlike the slots, these stay in the
  // CPU's cache, and a new string needs to read nothing else.
  std::vector<std::uint8_t> tags_;
  std::vector<std::size_t> ends_;  // Of each string in `texts_`, in order.
  std::vector<char> texts_;
  std::uint32_t size_ = 0;
  // Unknown to a file's author, who could otherwise choose names that all want the same slots.
  std::uint64_t seed_ =
      static_cast<std::uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
};

}  // namespace poppack::detail
