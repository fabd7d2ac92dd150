#include "container/read_ahead.hpp"

#include "base/access.hpp"
#include "container/loader.hpp"
#include "container/segment.hpp"
#include "io/byte_stream.hpp"

namespace poppack::detail {

void ReadAhead::readChunk(std::size_t index, std::uint64_t offset, MutableBytes out) {
  if (out.empty()) return;
  if (isRemote(sections_[index]) && copyFromWindow(index, offset, out)) return;
  const LoadRequest request{sections_[index], out, offset};
  loadInto({&request, 1}, {.threads = 1});
}

// False for a chunk that the window has already passed.
bool ReadAhead::copyFromWindow(std::size_t index, std::uint64_t offset, MutableBytes out) {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  if (index < first_) return false;
  const LoadRequest* held = index - first_ < window_.size() ? &window_[index - first_] : nullptr;
  if (held != nullptr && offset < held->offset) return false;
  if (held == nullptr || offset + out.size() > held->offset + held->out.size()) {
    try {
      moveWindow(index, offset);
    } catch (...) {
      failure_ = std::current_exception();
      throw;
    }
    held = &window_.front();
  }
  copyBytes(held->out.subspan(offset - held->offset, out.size()), out.data());
  return true;
}

void ReadAhead::moveWindow(std::size_t index, std::uint64_t offset) {
  first_ = index;
  MutableBytes room = room_.get(kRemoteReadAhead);
  std::vector<LoadRequest> wanted;
  for (const Section& section : sections_.subspan(index)) {
    const std::uint64_t left = isRemote(section) ? section.size() - offset : 0;
    const std::size_t size = left <= room.size() ? left : room.size() - room.size() % kChunkSize;
    wanted.push_back({section, takeFront(room, size), std::exchange(offset, 0)});
    if (size < left) break;
  }
  loadInto(wanted, {.threads = Access::segment(sections_[index])->options->threads});
  window_ = std::move(wanted);
}

}  // namespace poppack::detail
