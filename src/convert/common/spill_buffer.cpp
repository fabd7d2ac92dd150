#include "convert/common/spill_buffer.hpp"

#include <algorithm>
#include <cstring>

namespace poppack::convert {

void SpillBuffer::write(std::uint64_t offset, Bytes bytes) {
  constexpr std::uint64_t kMostInMemory = 16 << 20;
  if (bytes.empty()) return;
  const std::uint64_t end = offset + bytes.size();
  if (!file_ && end > kMostInMemory) {
    file_ = std::make_shared<os::TemporaryFile>();
    file_->writeAt(0, memory_);
    std::string().swap(memory_);
  }
  if (file_) return file_->writeAt(offset, bytes);
  memory_.resize(std::max(memory_.size(), end));
  std::memcpy(memory_.data() + offset, bytes.data(), bytes.size());
}

Region SpillBuffer::finish(std::string name) && {
  const std::uint64_t total = size();
  auto fetch = [file = file_, memory = std::move(memory_)](std::uint64_t offset, MutableBytes out) {
    if (file) return file->readAt(offset, out);
    std::memcpy(out.data(), memory.data() + offset, out.size());
  };
  return {total, std::move(fetch), Region::Access::Random, std::move(name)};
}

}  // namespace poppack::convert
