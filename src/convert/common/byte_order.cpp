#include "convert/common/byte_order.hpp"

#include <algorithm>

namespace poppack::convert {
namespace {

struct SwapWindow {
  std::byte* data;
  std::uint64_t begin;
  std::uint64_t end;

  void swap(const Words& words, std::uint64_t recordStart) {
    const std::uint64_t first = recordStart + words.offset;
    const std::uint64_t stop = first + words.count * words.size;
    if (stop <= begin || first == stop) return;
    const std::uint64_t skipped = begin > first ? (begin - first) / words.size : 0;
    for (std::uint64_t at = first + skipped * words.size; at < std::min(stop, end);
         at += words.size) {
      if (!words.fields.empty()) {
        for (const Words& field : words.fields) swap(field, at);
      } else if (at + words.size > end) {
        end = at;
      } else {
        std::reverse(data + (at - begin), data + (at - begin) + words.size);
      }
    }
  }
};

}  // namespace

std::size_t swapWords(const Words& words, std::uint64_t position, MutableBytes window) {
  SwapWindow swapping{window.data(), position, position + window.size()};
  swapping.swap(words, 0);
  return swapping.end - position;
}

}  // namespace poppack::convert
