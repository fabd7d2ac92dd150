#include "scratch.hpp"

#include <algorithm>
#include <cstring>

namespace poppack::convert {

void Scratch::write(std::uint64_t offset, Bytes bytes) {
  constexpr std::uint64_t kMostInMemory = 16 << 20;
  if (bytes.empty()) return;
  size_ = std::max(size_, offset + bytes.size());
  if (!file_ && size_ > kMostInMemory) {
    file_ = OpenFile::nameless();
    file_->writeAt(0, memory_);
    std::string().swap(memory_);
  }
  if (file_) return file_->writeAt(offset, bytes);
  memory_.resize(size_);
  std::memcpy(memory_.data() + offset, bytes.data(), bytes.size());
}

Region Scratch::finish(std::string name) && {
  auto fetch = [file = file_, memory = std::move(memory_)](std::uint64_t offset, MutableBytes out) {
    if (file) return file->readAt(offset, out);
    std::memcpy(out.data(), memory.data() + offset, out.size());
  };
  return {size_, std::move(fetch), Region::Access::Random, std::move(name)};
}

}  // namespace poppack::convert
