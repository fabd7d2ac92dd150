#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace poppack::detail {

/// A set of strings that only grows. It is flat, since with a million entries a std::unordered_set
/// spends most of its time waiting for its nodes.
class TextSet {
 public:
  /// False if it was there already. If this throws, the set is as it was.
  bool insert(std::string_view text);
  std::size_t size() const noexcept { return size_; }

 private:
  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t number = 0;  // From 1; 0 if the slot is free.
  };

  void grow();

  std::vector<Slot> slots_;        // A power of two, at most half in use.
  std::vector<std::size_t> ends_;  // Of each string in `texts_`, by its number.
  std::string texts_;
  std::uint32_t size_ = 0;
  // Unknown to a file's author, who could otherwise choose names that all want the same slots.
  std::uint64_t seed_ =
      static_cast<std::uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
};

}  // namespace poppack::detail
