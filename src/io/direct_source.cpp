#include "io/direct_source.hpp"

#include <atomic>
#include <vector>

#include "io/buffer.hpp"
#include "poppack/log.hpp"
#include "support/fail.hpp"

namespace poppack::detail {
namespace {

// A disk fills one huge page much faster than many small ones.
constexpr std::size_t kBounceSize = kHugePage;
// Below this, a copy costs less than a request of its own to the device.
constexpr std::size_t kSmallestInPlace = 256 * kKiB;
constexpr std::size_t kLargestGap = 64 * kKiB;

thread_local Buffer* lentMemory = nullptr;

std::uint64_t endOf(const ReadRequest& request) { return request.offset + request.out.size(); }

void warnOfRefusal(const Source& source, const Error& error) {
  logWarning(fmt::format("{}: reading through the page cache, as direct I/O failed: {}",
                         printable(source.name()), error.what()));
}

class DirectSource final : public Source {
 public:
  DirectSource(std::shared_ptr<const FileSource> cached, os::File direct)
      : cached_(std::move(cached)), direct_(std::move(direct)) {}

  std::string name() const override { return cached_->name(); }
  std::uint64_t size() const override { return cached_->size(); }

  void read(std::span<const ReadRequest> requests) const override {
    if (isRefused_) return cached_->read(requests);
    try {
      readDirectly(requests);
    } catch (const Error& error) {
      cached_->read(requests);  // Throws if it is the file that is at fault.
      if (!isRefused_.exchange(true)) warnOfRefusal(*this, error);
    }
  }

  std::optional<View> map(std::uint64_t offset, std::uint64_t size) const override {
    return cached_->map(offset, size);
  }
  std::optional<Buffer> mapCopyOnWrite(std::uint64_t offset, std::uint64_t size) const override {
    return cached_->mapCopyOnWrite(offset, size);
  }

 private:
  void readDirectly(std::span<const ReadRequest> requests) const {
    std::vector<ReadRequest> unaligned;
    for (auto [offset, out] : requests) {
      const auto address = reinterpret_cast<std::uintptr_t>(out.data());
      if ((offset | address) % kDirectAlignment == 0 && out.size() >= kSmallestInPlace) {
        const std::size_t whole = alignDown(out.size(), kDirectAlignment);
        direct_.readAt(offset, out.first(whole));
        offset += whole;
        out = out.subspan(whole);
      }
      while (!out.empty()) {
        const std::size_t size = std::min(out.size(), kBounceSize - kDirectAlignment);
        unaligned.push_back({offset, out.first(size)});
        offset += size;
        out = out.subspan(size);
      }
    }
    if (unaligned.empty()) return;
    Buffer own;
    Buffer& bounce = lentMemory != nullptr ? *lentMemory : own;
    if (bounce.empty()) bounce = Buffer(kBounceSize);
    for (std::span rest(unaligned); !rest.empty();) rest = rest.subspan(readSome(rest, bounce));
  }

  // Serves the first request and its neighbours with one read, and says how many that was.
  std::size_t readSome(std::span<const ReadRequest> requests, MutableBytes bounce) const {
    const std::uint64_t begin = alignDown(requests.front().offset, kDirectAlignment);
    std::uint64_t end = begin;
    std::size_t count = 0;
    for (const ReadRequest& request : requests) {
      const bool isNear = request.offset >= begin && request.offset <= end + kLargestGap;
      if (!isNear || endOf(request) > begin + bounce.size()) break;
      end = std::max(end, alignUp(endOf(request), kDirectAlignment));
      ++count;
    }
    if (end > size()) {
      cached_->read(requests.first(count));  // Only a torn file ends inside a block.
      return count;
    }
    direct_.readAt(begin, bounce.first(end - begin));
    for (const auto& [offset, out] : requests.first(count)) {
      copyBytes(bounce.subspan(offset - begin, out.size()), out.data());
    }
    return count;
  }

  const FileSource* asFileSource() const noexcept override { return cached_.get(); }

  std::shared_ptr<const FileSource> cached_;
  os::File direct_;
  mutable std::atomic<bool> isRefused_ = false;
};

}  // namespace

DirectReadScope::DirectReadScope(Buffer& memory) noexcept
    : before_(std::exchange(lentMemory, &memory)) {}
DirectReadScope::~DirectReadScope() { lentMemory = before_; }

std::shared_ptr<const Source> bypassingCache(std::shared_ptr<const FileSource> cached) {
  try {
    return std::make_shared<DirectSource>(cached, cached->file()->reopenDirect());
  } catch (const Error& error) {
    warnOfRefusal(*cached, error);
    return cached;
  }
}

}  // namespace poppack::detail
